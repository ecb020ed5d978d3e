"""Distributions over the arm's parameters."""
