# Our recipe for the same model and tokens: Muon, warmup-stable-decay and more, smaller steps.
# It was measured on a small model on a CPU (docs/figures.md). The rate is a guess at this size.
corpus: ../out/coris
model: minerva-350m
sequence_length: 2048
batch_size: 256
tokens: 11.6B
optimizer: {name: muon, lr: 1.0e-3, embedding_lr_scale: 10, weight_decay: 0.1}
schedule: {name: wsd, warmup: 2%, decay: 40%}
checkpoint_every: 2000
slurm: {partition: gpu, nodes: 1, gpus: 8, time: "4:00:00"}
