"""The one place where vector layers are read and written."""
