"""Sorting pages into sections: URL rules, and a classifier with its training and evaluation."""
