"""The whole experiment: corpora, models, measurements and a verdict."""

STEPS = ("build", "train", "heldout", "eval", "generate", "judge", "report")
