"""A planar two-joint arm: its model from a URDF, its parameters, kinematics and dynamics."""
