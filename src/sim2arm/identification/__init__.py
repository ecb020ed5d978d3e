"""From a user's URDF and logs to a model of their arm, and ranges that cover it."""
