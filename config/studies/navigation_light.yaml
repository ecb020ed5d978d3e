# Navigation with the paper's values read as factors on the robot's own 0.00519 kg and 2.65e-5 kg m^2.
extends: navigation
domains:
  mass: [5.19e-4, 1.557e-3, 2.595e-3, 3.633e-3, 5.19e-3]
  inertia: [2.65e-6, 7.95e-6, 1.325e-5, 1.855e-5, 2.65e-5]
unseen:  # factors of 0.07, 0.2, 0.4, 0.85 and 1.2
  mass: [3.63e-4, 1.038e-3, 2.076e-3, 4.412e-3, 6.228e-3]
  inertia: [1.86e-6, 5.3e-6, 1.06e-5, 2.253e-5, 3.18e-5]

interface:
  action_repeat: 4
  action_scale: [0.05, 1]
  cost_weight: 0.25

train:
  environments: 400

variants: []
