"""TD3 and SAC with a context encoder and Balanced Domain Randomization, in torch."""
