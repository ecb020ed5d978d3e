"""CubeMars (T-Motor) AK motors: their protocol, driver and emulator."""
