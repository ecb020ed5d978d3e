# The walker study with a smaller actor and a fifth of the updates, to compare methods in less time.
task: walker
domains:
  gravity: [1, 5, 10, 15, 20]
  friction: [0.1, 0.5, 1.0, 1.5, 2.0]
unseen:  # between those values, and a little beyond each end
  gravity: [0.7, 3, 7.5, 12.5, 22]
  friction: [0.07, 0.3, 0.75, 1.25, 2.3]
unseen_episodes: 20
curve_episodes: 2
adr_returns: [100, 250]  # of 500 steps

interface:
  action_repeat: 2
  reward_scale: 0.05
  training_steps: 500

train:
  updates: 45000
  environments: 100
  round_updates: 200
  buffer: 1000000
  actor: [128, 128]
  critic: [256, 256]
  encoder: [64, 8]
  critic_activation: normed_silu
  context_loss: 0.3
  return_steps: 2
  gamma: 0.98
  tau: 0.03
  actor_rate: 1e-3
  critic_rate: 3e-3
  exploration: [0.1, 0.5]
  target_noise: 0.1
  matmul_precision: medium

methods: [udr, adr, bdr]
seeds: 3
variants:
  - {name: beta=0.25, methods: [bdr], seeds: 1, set: {train.bdr.beta: 0.25}}
  - {name: beta=0.75, methods: [bdr], seeds: 1, set: {train.bdr.beta: 0.75}}
  - {name: beta=1, methods: [bdr], seeds: 1, set: {train.bdr.beta: 1}}

published:  # Appl. Sci. 2024, 14(21), 9710, table 1: one seed, 500,000 steps
  udr: {minimum: 539.62, worst_10_percent: 516.80, mean: 878.21}
  adr: {minimum: 224.65, worst_10_percent: 220.40, mean: 560.88}
  bdr: {minimum: 673.49, worst_10_percent: 638.59, mean: 885.18}
