"""`corpora init`: from a folder of files to a first recipe."""
