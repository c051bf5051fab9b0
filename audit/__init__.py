"""A statistical disclosure audit of the stored tables, on generated data with known truth."""
