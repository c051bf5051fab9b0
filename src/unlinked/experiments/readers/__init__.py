"""Reads the definitions and the store, and builds the series that the estimators consume.

`inputs`, `declarations` and `fingerprints` run on every build, and must not import scipy.
"""
