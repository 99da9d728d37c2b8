"""Labelled buildings: where they are found, and how their crops are held."""
