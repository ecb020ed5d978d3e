"""Drawing episodes, and running a policy on them."""
