"""Reads the new conditions of a patch, and tells which of them name the values of its tests."""
