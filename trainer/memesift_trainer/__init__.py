"""Data sets, recipes, training and evaluation."""
