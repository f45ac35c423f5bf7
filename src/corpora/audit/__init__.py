"""Checking a finished corpus, and summing it up."""
