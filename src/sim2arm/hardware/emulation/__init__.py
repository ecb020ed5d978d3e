"""The emulated arm behind any driver, and the faults that it can be given."""
