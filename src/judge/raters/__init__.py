"""Ratings of texts, by language models and by people."""
