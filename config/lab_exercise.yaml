# The classroom transfer test: SAC learns to reach one goal on the nominal arm, and is then tested
# on a heavier one. `evaluate` prints J_sim, J_test and the gap:
#   sim2arm train lab_exercise --out runs/lab
#   sim2arm evaluate runs/lab/policy.npz
# `sim2arm compare classroom` sets it beside randomized training: see docs/classroom.md.
# This reward says nothing of the speed limit, so it is the limit filter that keeps it.
arm:
  urdf: ../urdf/lab_arm.urdf

task:
  rate: 60
  steps: 200
  goal: [0.4, 0.4, 0]
  stop_distance: 0.02   # m; arriving ends the episode
  observation: lab
  reward: quadratic

test:
  mass: 1.3
  damping: 0.08

train:
  algorithm: sac
  method: none
  warm_start: 0
  updates: 16000
  gamma: 0.98
  critic_rate: 0.003
