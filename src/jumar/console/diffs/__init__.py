"""Diffs as the console draws them: their files, the lines that are shown, and their colours."""
