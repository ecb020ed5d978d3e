"""Policies from other libraries. Their files are read as data, and nothing in them is run."""
