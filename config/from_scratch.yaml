# The reference task with no warm start, tuned to pass the gate soon:
#   sim2arm train from_scratch --until-gate
task:
  history: 5

train:
  warm_start: 0
  updates: 9600
  decay_updates: 1600
  validate_every: 1600
  corner_share: 0.3
  environments: 512
  round_steps: 12
  buffer: 20000
  encoder: [16, 4]
  critic_context: none
  return_steps: 5
  gamma: 0.945
  tau: 0.1
  actor_rate: 0.005
  critic_rate: 0.06
  final_rate: 0.05
  exploration: [0.1, 0.5]
  hold_penalty: 9
  hold_ramp: 1600
  saturation_penalty: 0.01
  reward: {distance: 0.25, approach: 0.6, hold: 0.4, smoothness: 0.15, limits: 1.2}
