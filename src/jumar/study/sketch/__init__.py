"""The study of a sketch."""
