version: 2

analyses:
  - name: experiment_time_to_decide
    description: >
      For each goal and guardrail that is not resolved yet: the lift that it can detect now, the units
      that it needs, and the days until it has them.

  - name: experiment_method_comparison
    description: >
      The four methods' answers together, most precise first, with each standard error as a multiple
      of the `cluster` method's, and what privacy added to the interval.

  - name: experiment_segment_differences
    description: >
      Whether an effect differs between two values of a segment column, largest z-score first. One
      segment being significant and another not is no evidence of that. With no real difference,
      about one in 20 of the `comparisons` passes 2. `experiment_segment_tests` allows for that.

  - name: experiment_attention
    description: Every health check that did not pass, and every primary result with a caveat.
