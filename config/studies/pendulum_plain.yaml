# Pendulum as the BDR paper trains it: its networks, rates and budget, and the bare softmax.
task: pendulum
domains:
  mass: [0.1, 0.5, 1.0, 1.5, 2.0]
  length: [0.1, 0.5, 1.0, 1.5, 2.0]
unseen:
  mass: [0.07, 0.3, 0.75, 1.25, 2.3]
  length: [0.07, 0.3, 0.75, 1.25, 2.3]

interface:
  features: raw

train:
  updates: 40000
  random_steps: 10000
  environments: 1
  round_steps: 1
  round_updates: 1
  return_steps: 1
  actor: [256, 256]
  critic: [256, 256]
  encoder: [256, 128, 64, 10]
  critic_context: encoder
  critic_activation: relu
  context_loss: 0
  saturation_penalty: 0
  gamma: 0.99
  tau: 0.005
  actor_rate: 3e-4
  critic_rate: 3e-4
  final_rate: 1
  exploration: [0.1, 0.1]
  target_noise: 0.2
  matmul_precision: medium
  bdr: {beta: 0.5, alpha: 0.05, min_effective_share: 0}

methods: [udr, bdr]
seeds: 3
noise_floor: false

published:  # Appl. Sci. 2024, 14(21), 9710, table 1: one seed
  udr: {minimum: -1263.97, worst_10_percent: -1221.57, mean: -392.70}
  bdr: {minimum: -1199.37, worst_10_percent: -1132.30, mean: -379.14}
