"""Where each clause and each change came from."""
