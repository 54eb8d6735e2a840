"""Programming problems, answered with Python."""
