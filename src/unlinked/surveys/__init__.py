"""Randomized response: designs, collection, estimation and planning."""
