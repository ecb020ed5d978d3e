"""Controllers as they run on the robot. Nothing here imports numba, torch or PyBullet."""
