model: nano
sequence_length: 64
batch_size: 8
steps: 30
optimizer: {name: muon, lr: 4.0e-3}
schedule: wsd
