"""What the QGIS side and the engine share, declared once. Standard library only."""
