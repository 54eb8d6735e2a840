"""Data science problems, answered with a piece of Python."""
