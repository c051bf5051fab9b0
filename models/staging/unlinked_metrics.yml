models:
  - name: unlinked_metrics
    description: >
      The `metrics` input, typed. One row per experiment and stored series. The columns from
      `event_name` on are the spec in effect: the stored one, until a change is restated. A misspelt
      experiment, goal or guardrail has a row that carries its error.
    columns:
      - name: experiment_id
        description: The experiment that the series belongs to.
      - name: metric
        description: The series' name.
      - name: is_hidden
        description: >
          True for a series that exists only as another's denominator, and has no result rows.
          `<metric> (count)` counts the values of an `event_mean`. `<metric> (denominator)` is a
          ratio's denominator, restricted to the units that the ratio counts.
      - name: denominator
        description: The series that this one is divided by. Null unless it is a ratio.
      - name: metric_role
        description: One of `goal`, `guardrail` and `secondary`.
      - name: desired_change
        description: Either `increase` or `decrease`.
      - name: is_daily_total
        description: Whether rows at midnight are totals for their day.
      - name: non_inferiority_margin
        description: The relative harm that a guardrail tolerates, as a fraction.
      - name: design
        description: The randomized-response design, as typed. Null for an ordinary metric.
      - name: p_sensitive
        description: The design's probability of a truthful answer, as typed.
      - name: p_forced_yes
        description: The design's probability of a forced yes, as typed.
      - name: p_innocuous
        description: The rate of yes to the design's innocuous question, as typed.
      - name: innocuous_is_secret
        description: Whether the innocuous answer is unknown to others, as typed.
      - name: display_unit
        description: The unit that the dashboard prints beside the metric's values.
      - name: validation_error
        description: Why the series can't be rolled, with the fix. Null if the row is valid.
      - name: ratio_key
        description: Shared by a ratio's series, which are restated together.
      - name: declared_spec
        description: The spec as the input now declares it.
      - name: definition_changes
        description: How `declared_spec` differs from the stored spec. Null if it doesn't.
      - name: cap_value
        description: The limit that a percentile cap gave.
      - name: definition_id
        description: A digest of the spec before percentiles become limits, which matches a plan to its baseline.
      - name: event_names
        description: The names of the counted events, as a sorted array.
      - name: metric_spec_id
        description: A digest of the spec. Series with the same id measure the same thing.
      - name: event_name
        description: The names of the counted events, sorted and separated by `|`.
      - name: aggregation
        description: The declared aggregation, or `value_count` for the count of an `event_mean`.
      - name: cap
        description: The upper limit on a unit's total for one day.
      - name: value_column
        description: The normalized name of the measured events column. Null means `value`.
      - name: event_filter
        description: The filter's canonical text, with its conditions and values sorted.
      - name: window_start_micros
        description: The window's start, after the unit's measurement starts. Null means 0.
      - name: window_end_micros
        description: The window's excluded end. Null means the experiment's end.
      - name: entry_offset_micros
        description: >
          How long after its measurement starts a unit is counted. It is the last instant of a whole
          window, or else the window's start. A ratio takes the later of its parts'. Null means at once.
      - name: prior_funnel_steps
        description: >
          The event names that must precede a counted event, in order, separated by `|`.
      - name: unit_total_cap
        description: The upper limit on a unit's total.
      - name: unit_total_min
        description: The lower limit on a unit's total.
      - name: quantile_level
        description: The level of an `event_quantile`, between 0 and 1.
      - name: cap_percentile
        description: The percentile from which `cap` is fixed.
      - name: unit_total_cap_percentile
        description: The percentile from which `unit_total_cap` is fixed.
