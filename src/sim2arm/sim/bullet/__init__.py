"""PyBullet: the simulator that judges a policy, and the scene that shows an arm."""
