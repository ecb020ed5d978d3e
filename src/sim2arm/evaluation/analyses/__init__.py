"""The optional parts of a report: sweeps, causes, coverage, the grid and the baselines."""
