"""The subcommands of `corpora` that measure models. They import libraries only when run."""
