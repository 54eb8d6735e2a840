"""Grades harnesses against gold. No agent sees the results, unless the user opts to learn from labels."""
