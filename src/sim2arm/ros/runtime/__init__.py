"""What every node runs on: start-up, parameters, spinning and the middleware's settings."""
