"""Turns measurements into figures with intervals."""
