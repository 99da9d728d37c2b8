"""The one place where rasters are opened and read."""
