"""What the window and RViz share."""
