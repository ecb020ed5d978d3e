"""The limits, the guard that checks them, and the brake that stops the arm."""
