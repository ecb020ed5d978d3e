"""What the arm must do. `task.py` is the interface, and each task has a folder."""
