"""What is kept on disk: a scan's results, the corpus's files, and the folder that holds them."""
