"""Fitting an arm's parameters to its logs."""
