"""TD3 and SAC, with their networks, optimizer and replay buffer."""
