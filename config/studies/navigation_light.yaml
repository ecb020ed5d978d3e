# The BDR paper's safe navigation, with its values read as factors on the robot's own 0.00519 kg
# and 2.65e-5 kg m^2.
task: navigation
domains:
  mass: [5.19e-4, 1.557e-3, 2.595e-3, 3.633e-3, 5.19e-3]
  inertia: [2.65e-6, 7.95e-6, 1.325e-5, 1.855e-5, 2.65e-5]
unseen:  # factors of 0.07, 0.2, 0.4, 0.85 and 1.2
  mass: [3.63e-4, 1.038e-3, 2.076e-3, 4.412e-3, 6.228e-3]
  inertia: [1.86e-6, 5.3e-6, 1.06e-5, 2.253e-5, 3.18e-5]
unseen_episodes: 20

interface:
  action_repeat: 4
  action_scale: [0.05, 1]  # the forward motor saturates beyond this
  history: 2
  cost_weight: 0.25

train:
  updates: 15000
  environments: 400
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

published:  # Appl. Sci. 2024, 14(21), 9710, table 3: one seed
  udr: {minimum: 0.12, worst_10_percent: -1.82, mean: 2.81,
        cost_maximum: 109.97, cost_worst_10_percent: 484.53, cost_mean: 61.62}
  bdr: {minimum: 0.72, worst_10_percent: -0.35, mean: 9.88,
        cost_maximum: 82.09, cost_worst_10_percent: 317.56, cost_mean: 55.69}
