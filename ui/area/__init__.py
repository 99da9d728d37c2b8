"""The area that limits every job of the panel."""
