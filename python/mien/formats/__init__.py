"""Labelled datasets, and their file formats."""
