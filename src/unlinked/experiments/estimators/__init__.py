"""The four methods and their inference, as pure functions of moments.

Every array leads with an axis of rows, which are independent of each other: the as-of days of many
comparisons, stacked. A statistic that does not exist is NaN, so callers suppress numpy's warnings.
"""
