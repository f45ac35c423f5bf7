"""Duplicates: signatures, the bands that propose candidates, and the choice of survivors."""
