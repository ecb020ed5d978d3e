"""What the arm must do: starts and goals, rewards, success and the gate."""
