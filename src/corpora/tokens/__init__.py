"""Tokens: obtaining a tokenizer, encoding quickly, and counting."""
