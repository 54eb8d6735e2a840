"""Runs harnesses on tasks, and records what they did."""
