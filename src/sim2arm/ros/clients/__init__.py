"""Asking running nodes for something: goals, episodes, a survey."""
