"""Starts a sketch from a function that exists, and from the calls that its tests make."""
