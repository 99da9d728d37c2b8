"""Finds damage without footprints: heat over a raster, and scores of photos."""
