"""Gives a slot the checkout's dependencies, and keeps the checkout's other files and secrets from it."""
