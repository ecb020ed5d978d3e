# The classroom lab: how much of a policy's return survives a heavier, more damped arm, with no
# randomization, uniform randomization and BDR. See docs/classroom.md.
experiment: lab_exercise

randomization:
  mass: {uniform: [0.7, 1.3], factor: true}
  damping: {uniform: [0.5, 1.5], factor: true}

train:
  corner_share: 0   # so that the draws are uniform

evaluate:
  grid: [mass, damping]

methods: [none, udr, bdr]
seeds: 5
