"""Whether a policy's report covers this arm and these settings."""
