# The reference task on a much less certain arm. It is tested on the range that it trains on.
randomization:
  mass: {uniform: [0.5, 2.5], factor: true}
  payload: {uniform: [0, 1]}      # kg
  delay: {uniform: [0, 0.06]}     # s

test: {}

# The forearm's inertia varies elevenfold here, so the default's brisk corrections make the lightest
# arms oscillate. These settings trade a little speed for calm.
train:
  corner_share: 0
  return_steps: 4
  exploration: [0.02, 0.3]
  hold_penalty: 12
  saturation_penalty: 0.005
  reward: {approach: 0.1, smoothness: 0.2, limits: 2}
