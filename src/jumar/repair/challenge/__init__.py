"""The challenger: a second agent that can hold a change only with a test that fails on it."""
