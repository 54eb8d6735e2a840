"""Reads test files, in each language, closely enough to tell an addition from an edit."""
