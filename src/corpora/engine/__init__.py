"""How work runs: fingerprinted tasks, stages of them, and the executor."""
