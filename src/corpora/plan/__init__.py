"""`corpora plan`: estimates from a sample of the inputs."""
