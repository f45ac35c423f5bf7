"""Estimates from a sample of the inputs: `corpora plan`, and the audit of others' data sets."""
