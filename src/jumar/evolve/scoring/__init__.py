"""Grades harnesses against gold, after a commit. No agent sees the results."""
