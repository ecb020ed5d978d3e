"""Reach a goal, and hold it."""
