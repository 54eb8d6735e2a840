"""Proposes and judges the harnesses of one batch. Nothing here reads gold."""
