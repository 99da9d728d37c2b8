"""Fits a trained model to a new disaster, from few labels."""
