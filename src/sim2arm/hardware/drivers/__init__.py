"""The shipped motor drivers, and what they share. `hardware/driver.py` is their interface."""
