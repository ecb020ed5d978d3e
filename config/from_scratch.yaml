# The reference task with no warm start, tuned to pass the gate soon:
#   sim2arm train from_scratch --until-gate
task:
  history: 5

train:
  warm_start: 0
  updates: 10000
  decay_updates: 2400
  validate_every: 800
  environments: 512
  round_steps: 12
  buffer: 30000
  critic_context: none
  return_steps: 6
  gamma: 0.94
  tau: 0.1
  actor_rate: 0.003
  critic_rate: 0.04
  final_rate: 0.05
  exploration: [0.1, 0.5]
  hold_penalty: 8
  hold_ramp: 2400
  saturation_penalty: 0.01
  reward: {distance: 0.2, approach: 0.4, hold: 0.4, smoothness: 0.15, limits: 1.2}
