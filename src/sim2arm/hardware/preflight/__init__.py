"""Checking an arm's wiring and dynamics with short, weak pulses, before any policy runs."""
