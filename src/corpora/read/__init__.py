"""From a source's files to batches: find files, cut them into pieces, parse, identify."""
