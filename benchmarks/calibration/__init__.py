"""Measures the estimators' error rates on simulated experiments."""
