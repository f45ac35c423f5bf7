# Minerva's recipe on the corpus of coris.yaml. The paper's training length and sequence length are
# not known, so this is a reconstruction: one epoch, which is 2,766 steps, at sequence 2048.
corpus: ../out/coris
model: minerva-350m
sequence_length: 2048
batch_size: 2048
tokens: 11.6B
optimizer: {name: adamw, lr: 2.0e-4, betas: [0.9, 0.95], eps: 1.0e-8, weight_decay: 0}
schedule: {name: cosine, warmup: 2%}
checkpoint_every: 250
slurm: {partition: gpu, nodes: 1, gpus: 8, time: "4:00:00"}
