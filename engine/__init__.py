"""The work itself. It runs in its own process, and never imports QGIS."""
