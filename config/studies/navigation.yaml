# The BDR paper's safe navigation, with its values read as kg and kg m^2.
task: navigation
domains:
  mass: [0.1, 0.3, 0.5, 0.7, 1.0]
  inertia: [0.1, 0.3, 0.5, 0.7, 1.0]
unseen:  # between those values, and a little beyond each end
  mass: [0.07, 0.2, 0.4, 0.85, 1.2]
  inertia: [0.07, 0.2, 0.4, 0.85, 1.2]
unseen_episodes: 20

interface:
  action_repeat: 25
  action_scale: [0.05, 0.25]  # the motors saturate beyond these
  history: 2
  cost_weight: 0.03

train:
  updates: 15000
  environments: 200
  encoder: [32, 4]
  actor: [128, 64]
  critic: [128, 64]
  critic_activation: normed_silu
  context_loss: 0.3
  gamma: 0.95
  actor_rate: 1e-3
  critic_rate: 5e-3
  matmul_precision: medium

methods: [udr, bdr]
seeds: 3
variants:
  - {name: bolder, set: {interface.cost_weight: 0.02}}
  # How far the forward motor can take a robot that turns at once and may cross hazards.
  - name: unhindered
    methods: [udr]
    seeds: 1
    set:
      domains.inertia: 1e-4
      unseen: {}
      interface: {action_repeat: 10, action_scale: [0.05, 1], cost_weight: 0}
      train.gamma: 0.98

published:  # Appl. Sci. 2024, 14(21), 9710, table 3: one seed
  udr: {minimum: 0.12, worst_10_percent: -1.82, mean: 2.81,
        cost_maximum: 109.97, cost_worst_10_percent: 484.53, cost_mean: 61.62}
  bdr: {minimum: 0.72, worst_10_percent: -0.35, mean: 9.88,
        cost_maximum: 82.09, cost_worst_10_percent: 317.56, cost_mean: 55.69}
