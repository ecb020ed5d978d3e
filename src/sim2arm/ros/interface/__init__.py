"""The graph's topics and services, and their messages."""
