"""One training loop for every preset and way to adapt."""
