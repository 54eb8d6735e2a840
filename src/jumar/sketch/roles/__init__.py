"""The Developer, the limits on its changes, and the models that advise."""
