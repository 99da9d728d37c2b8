"""Totals by zone, and the situation report."""
