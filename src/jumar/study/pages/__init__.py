"""The pages of the studies, as blocks."""
