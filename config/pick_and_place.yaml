# The vertical arm picks up an object of unknown mass, and sets it down elsewhere: docs/pick-and-place.md.
extends: vertical_arm

task:
  kind: pick_and_place     # `payload`, 0 to 0.3 kg, is now the object's mass
  steps: 300               # for each of the two moves
