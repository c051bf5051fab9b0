"""The rows of `experiment_health`, and the caveats that they add to the results' `status`."""
