"""The menu and dialogs: widgets and thin handlers."""
