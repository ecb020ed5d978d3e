# The BDR paper's Pendulum. Over this grid, the effect of a torque varies 8,000-fold.
task: pendulum
domains:
  mass: [0.1, 0.5, 1.0, 1.5, 2.0]
  length: [0.1, 0.5, 1.0, 1.5, 2.0]
unseen:  # between those values, and a little beyond each end
  mass: [0.07, 0.3, 0.75, 1.25, 2.3]
  length: [0.07, 0.3, 0.75, 1.25, 2.3]
adr_returns: [-900, -600]

interface:
  action_curve: 7
  reward_scale: 0.05

train:
  updates: 20000
  environments: 200
  encoder: [64, 8]
  tau: 0.1
  actor_rate: 3e-3
  critic_rate: 2e-2
  exploration: [0.02, 0.25]
  target_noise: 0.02

methods: [udr, adr, bdr]
seeds: 5
variants:
  - {name: beta=0.25, methods: [bdr], set: {train.bdr.beta: 0.25}}
  - {name: beta=0.75, methods: [bdr], set: {train.bdr.beta: 0.75}}
  - {name: beta=1, methods: [bdr], set: {train.bdr.beta: 1}}
  - {name: per_domain, methods: [specialist], seeds: 1, set: {train.updates: 5000}}

published:  # Appl. Sci. 2024, 14(21), 9710, table 1: one seed, 50,000 steps
  udr: {minimum: -1263.97, worst_10_percent: -1221.57, mean: -392.70}
  adr: {minimum: -1312.10, worst_10_percent: -1332.14, mean: -569.46}
  bdr: {minimum: -1199.37, worst_10_percent: -1132.30, mean: -379.14}
