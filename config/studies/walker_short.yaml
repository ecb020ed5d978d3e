# The walker study with a smaller actor and a fifth of the updates, to compare methods in less time.
extends: walker
train:
  updates: 45000
  actor: [128, 128]
  actor_rate: 1e-3
  critic_rate: 3e-3
  exploration: [0.1, 0.5]
  target_noise: 0.1
