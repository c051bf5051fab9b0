version: 2

analyses:
  - name: experiment_time_to_decide
    description: >
      The lift that each comparison can detect now, and the days of enrollment, at the last week's
      pace, until it has the units for its `target_lift` in a single test. `days_to_go` is null if it
      needs more units and none are arriving.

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
