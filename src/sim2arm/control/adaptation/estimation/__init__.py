"""The estimate of an arm's state, dynamics and delay: an extended Kalman filter."""
