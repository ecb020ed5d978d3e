# Other forms of BDR. On a third of the budget, there is room for one of them to be better.
extends: pendulum
unseen: {}
curve_points: 0
train:
  updates: 7000

methods: [udr, bdr]
seeds: 5
variants:
  - {name: critic, methods: [bdr], set: {train.bdr.loss: critic}}
  - {name: both, methods: [bdr], set: {train.bdr.loss: both}}
  - {name: by_episode, methods: [bdr], set: {train.bdr.rarity: episode}}
  - {name: bare_softmax, methods: [bdr], set: {train.bdr.min_effective_share: 0}}
  - {name: end_to_end, set: {train.context_loss: 0}}
published: {}
