"""Measurements of speed and accuracy on real data. None of it ships."""
