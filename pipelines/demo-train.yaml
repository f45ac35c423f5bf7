# A very small model on the demo corpus, in under a minute on a CPU. It learns spelling, not Italian.
corpus: ../out/demo
model: nano
sequence_length: 128
batch_size: 16
epochs: 6
optimizer: {name: muon, lr: 4.0e-3}
schedule: wsd
checkpoint_every: 50
