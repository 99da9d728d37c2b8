"""Finds imagery and footprints on the web, with one module for each service."""
