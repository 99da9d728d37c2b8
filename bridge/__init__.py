"""Finds or installs the engine's Python, and runs jobs there."""
