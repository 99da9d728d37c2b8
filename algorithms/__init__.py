"""The Processing provider. Its algorithms are built from the jobs in `spec`."""
