"""The pages of an evolution and of a score, as blocks."""
