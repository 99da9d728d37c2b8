"""The window in which she chooses scenes from a catalog."""
