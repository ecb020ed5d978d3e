"""What is wrong with an install or a running graph (docs/troubleshooting.md)."""
