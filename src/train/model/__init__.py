"""The model, as plain single-device code. Engines add parallelism from outside."""
