"""Developers' tools. They are not part of the plugin."""
