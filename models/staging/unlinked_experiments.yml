models:
  - name: unlinked_experiments
    description: >
      The `experiments` input, typed and with its defaults, beside the settings that the estimators
      need. One row per experiment.
    columns:
      - name: experiment_id
        description: The experiment's name.
      - name: starts_on
        description: The first measured day.
      - name: ends_on
        description: The last measured day. Null if open-ended.
      - name: enrollment_ends_on
        description: The last day on which units enter. Null means `ends_on`.
      - name: weights
        description: The bootstrap's weights, `poisson` or `half_sample`.
      - name: clusters
        description: The declared cluster count of an arm. Null means automatic.
      - name: subsets
        description: The declared subset count of an arm. Null means automatic.
      - name: pre_period_days
        description: The length of the covariates' period, in days.
      - name: assigned_before_launch
        description: True if no unit was treated before `starts_on`.
      - name: segment_by
        description: Normalized names of assignments columns, separated by `|`.
      - name: min_days
        description: The number of days before a decision can be `ship` or `futile`.
      - name: description
        description: The hypothesis.
      - name: baseline_experiment_id
        description: The experiment whose control arm its plan rests on. Null means the latest that fits.
      - name: expected_daily_units
        description: The enrollment that its plan assumes. Null means the baseline's.
      - name: unit_id_column
        description: >
          The normalized name of the events column that holds the unit. Null means `unit_id`.
      - name: goal_metrics
        description: Metric names, separated by `|`.
      - name: guardrail_metrics
        description: Metric names, separated by `|`.
      - name: validation_error
        description: Why the experiment can't be rolled, with the fix. Null if the row is valid.
      - name: min_group_size
        description: The setting `unlinked_min_group_size`.
      - name: timezone
        description: The setting `unlinked_timezone`.
      - name: alpha
        description: The setting `unlinked_alpha`.
      - name: target_lift
        description: The row's own target lift, or the setting `unlinked_target_lift`.
      - name: package_version
        description: The dbt package's version, which the Python library must match.
