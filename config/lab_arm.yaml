# The reference task: the lab arm reaches a goal and holds it. Keys: docs/configuration.md.
arm:
  urdf: ../urdf/lab_arm.urdf
  tip: tip

task:
  rate: 50          # Hz
  steps: 200
  tolerance: 0.01   # m
  goal_radius: [0.3, 0.9]

# Drawn anew at each reset. A parameter that is not listed keeps the URDF's value.
randomization:
  mass: {uniform: [0.7, 1.3], factor: true}
  damping: {uniform: [0.5, 1.5], factor: true}
  friction: {uniform: [0, 0.1]}        # N m
  payload: {uniform: [0, 0.25]}        # kg
  motor_gain: {uniform: [0.85, 1.15]}
  delay: {uniform: [0, 0.03]}          # s
  position_noise: 0.001                # rad
  velocity_noise: 0.02                 # rad/s

# The shift that `evaluate` tests. A parameter that is not listed is drawn as in training.
test:
  mass: {uniform: [1.3, 1.5], factor: true}
  damping: 0.08
  friction: 0.1
  motor_gain: 0.85
  delay: 0.035
