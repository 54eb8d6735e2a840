"""Questions in words, answered with SQL."""
