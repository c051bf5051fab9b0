version: 2

models:
  - name: experiment_results
    description: >
      Each variant against the control, as of the last rolled day. One row per experiment, metric,
      variant, segment and method. Filter on `is_primary` for one answer each. A statistic that
      can't be had is null, and `status` says why.
    config:
      contract: {enforced: true}
    columns: &result_columns
      - &experiment_id
        name: experiment_id
        data_type: varchar
        description: The experiment.
      - &metric
        name: metric
        data_type: varchar
        description: The metric.
      - &variant
        name: variant
        data_type: varchar
        description: The arm that is compared with the control.
      - name: control_variant
        data_type: varchar
        description: The control arm.
      - &segment_name
        name: segment_name
        data_type: varchar
        description: A column named in `segment_by`, or `all` for the whole experiment.
      - &segment_value
        name: segment_value
        data_type: varchar
        description: >
          The value in that column, or `all`. `other` holds nulls, and units that arrived before
          their value had enough units.
      - name: method
        data_type: varchar
        description: >
          `cluster`, `bootstrap`, `regression_adjusted` or `ivw`. The first three estimate the
          effect on the average unit. `ivw` gives less weight to volatile units.
      - name: is_primary
        data_type: boolean
        description: >
          True on the one method to report: `regression_adjusted` where it has a useful covariate,
          otherwise `cluster`.
      - &measured_from
        name: measured_from
        data_type: date
        description: >
          The first day that counts. It is later than `starts_on` if the metric was added late, or
          an arm was under the privacy floor.
      - &as_of_date
        name: as_of_date
        data_type: date
        description: The last day of arrivals that counts.
      - &status
        name: status
        data_type: varchar
        description: >
          `ok`, or the reasons, joined by semicolons, why a figure is null or should be doubted.
      - &status_codes
        name: status_codes
        data_type: varchar
        description: >
          The code of each message in `status`, separated by `|`. Null if `status` is `ok`.
      - &status_severity
        name: status_severity
        data_type: varchar
        description: >
          The highest severity among those codes: `ok`, `info`, `warning` or `error`.
      - name: metric_role
        data_type: varchar
        description: >
          `goal`, `guardrail` or `secondary`.
      - name: desired_change
        data_type: varchar
        description: >
          `increase` or `decrease`: the direction in which the variant is better.
      - name: non_inferiority_margin
        data_type: double
        description: >
          The relative harm that a guardrail tolerates. 0.02 is 2%.
      - name: aggregation
        data_type: varchar
        description: >
          The metric's aggregation.
      - name: denominator
        data_type: varchar
        description: >
          A ratio's denominator metric, otherwise null.
      - name: quantile_level
        data_type: double
        description: >
          The level of an `event_quantile`, otherwise null.
      - name: cap_value
        data_type: double
        description: The limit that a percentile gave, or `unit_total_cap`'s if both caps are percentiles.
      - name: display_unit
        data_type: varchar
        description: >
          The metric's unit of measurement, if declared.
      - name: starts_on
        data_type: date
        description: >
          The experiment's first day.
      - name: ends_on
        data_type: date
        description: >
          The experiment's last day, if declared.
      - name: control_units
        data_type: bigint
        description: >
          Units counted in the control, with or without events: those of the phases that it shares
          with the variant, whose window has opened, or closed if the metric counts whole windows.
      - name: treatment_units
        data_type: bigint
        description: >
          Units counted in the variant.
      - name: completed_window_fraction
        data_type: double
        description: >
          Of the counted units in both arms, the share whose window has closed. Null if the metric
          has no window.
      - name: control_mean
        data_type: double
        description: >
          The control's mean per unit, or its ratio of totals, as this method estimates it.
          `cluster` gives the plain figure.
      - name: treatment_mean
        data_type: double
        description: The same figure for the variant.
      - name: effect
        data_type: double
        description: >
          `treatment_mean` minus `control_mean`.
      - name: std_error
        data_type: double
        description: >
          The standard error of `effect`, with any allowance for noise and for unequal arms.
      - name: degrees_of_freedom
        data_type: double
        description: Of the t distribution behind the intervals and the p-value.
      - name: ci_lower
        data_type: double
        description: The lower limit for `effect`, if this is the one day on which you look.
      - name: ci_upper
        data_type: double
        description: The upper limit of that interval.
      - name: p_value
        data_type: double
        description: Two-sided, for no effect. Null if the standard error is 0.
      - name: p_value_adjusted
        data_type: double
        description: >
          Holm's p-value over the day's metrics and variants, and over a segment column's values. It
          limits the chance of any false positive among them.
      - name: q_value
        data_type: double
        description: >
          Benjamini and Hochberg's p-value over the same rows. It limits the share of false
          positives among the findings.
      - name: lift
        data_type: double
        description: >
          `effect` over the absolute value of `control_mean`. 0.05 is 5%.
      - name: lift_ci_lower
        data_type: double
        description: >
          The lower limit of Fieller's interval for `lift`. Null if the control mean can't be told
          from 0.
      - name: lift_ci_upper
        data_type: double
        description: The upper limit of that interval.
      - name: sequential_ci_lower
        data_type: double
        description: >
          The lower limit for `effect` if you look every day. These intervals hold on all days at
          once.
      - name: sequential_ci_upper
        data_type: double
        description: The upper limit of that interval.
      - name: sequential_lift_ci_lower
        data_type: double
        description: >
          The lower limit for `lift` if you look every day.
      - name: sequential_lift_ci_upper
        data_type: double
        description: >
          The upper limit of that interval.
      - name: decision_ci_lower
        data_type: double
        description: >
          The lower limit of the sequential interval for `effect` at the share of alpha that
          `experiment_decisions` uses. Null if the row is no evidence for a decision.
      - name: decision_ci_upper
        data_type: double
        description: >
          The upper limit of that interval.
      - name: decision_lift_ci_lower
        data_type: double
        description: >
          The lower limit for `lift` at the same share of alpha.
      - name: decision_lift_ci_upper
        data_type: double
        description: >
          The upper limit of that interval.
      - name: percentile_ci_lower
        data_type: double
        description: >
          The lower percentile of the resampled effects. On `bootstrap` rows only, and null with
          fewer than 2 / alpha - 1 subsets.
      - name: percentile_ci_upper
        data_type: double
        description: The upper percentile of the resampled effects.
      - name: percentile_lift_ci_lower
        data_type: double
        description: The lower percentile of the resampled lifts.
      - name: percentile_lift_ci_upper
        data_type: double
        description: The upper percentile of the resampled lifts.
      - name: chance_to_win
        data_type: double
        description: >
          The probability, under a flat prior, that the variant is better than the control in the
          direction of `desired_change`.
      - name: expected_loss
        data_type: double
        description: >
          The expected harm of choosing the variant under that prior, in the units of `effect`. A
          benefit counts as no harm.
      - name: covariates
        data_type: varchar
        description: >
          The metrics whose pre-period this row is adjusted for, and `(days enrolled)`, separated by
          `|`. Null if there are none.
      - name: unadjusted_effect
        data_type: double
        description: The `cluster` method's effect, for comparison.
      - name: unadjusted_std_error
        data_type: double
        description: The `cluster` method's standard error.
      - name: variance_reduction
        data_type: double
        description: >
          The share of the `cluster` method's variance that this method removes. On
          `regression_adjusted` and `ivw` rows only.
      - name: minimum_detectable_effect
        data_type: double
        description: >
          The size of a true effect, in the direction of `desired_change`, that the decision's
          interval would find on this day with 80% power.
      - name: minimum_detectable_lift
        data_type: double
        description: That effect, as a share of the control mean.
      - name: target_lift
        data_type: double
        description: >
          The experiment's `target_lift`, or else the setting `unlinked_target_lift`.
      - name: units_needed
        data_type: bigint
        description: >
          Units in these two arms together with which the decision's interval on this day would
          resolve `target_lift`, or a guardrail's margin, with 80% power, at today's split and time
          per unit.
      - name: units_needed_at_end
        data_type: bigint
        description: >
          The same for the decision's interval on `ends_on`, which is narrower if that day was
          planned. Null without `ends_on`.
      - name: privacy_cost
        data_type: double
        description: >
          How much wider the interval is than one from linked rows, through noise and fewer
          degrees of freedom. 0.02 is 2%.
      - name: epsilon
        data_type: double
        description: >
          For a metric with a randomized `design`, the privacy loss of one answer. Null for other
          metrics, or if the loss is unbounded.
      - name: alpha
        data_type: double
        description: One minus the confidence level, from the setting `unlinked_alpha`.

  - name: experiment_results_daily
    description: >
      The whole arms' rows of `experiment_results` as of every day since the start, with earlier days
      rounded. Use the sequential interval when reading them day by day.
    config:
      contract: {enforced: true}
    columns: *result_columns

  - name: experiment_segment_tests
    description: >
      Whether an effect differs between the values of a segment column, as of the last rolled day.
      One row per experiment, metric, variant and segment column.
    config:
      contract: {enforced: true}
    columns:
      - *experiment_id
      - *metric
      - *variant
      - name: segment_name
        data_type: varchar
        description: >
          A column named in `segment_by`.
      - *as_of_date
      - name: segment_count
        data_type: bigint
        description: >
          The column's values that have an estimate, and so are compared.
      - name: statistic
        data_type: double
        description: >
          Welch's F statistic over those values' primary effects.
      - name: p_value
        data_type: double
        description: >
          For the same effect in every value.
      - name: p_value_adjusted
        data_type: double
        description: >
          Holm's p-value over all of the experiment's segment tests.
      - name: is_significant
        data_type: boolean
        description: >
          Whether `p_value_adjusted` is below alpha. False if there is no test.
      - name: status
        data_type: varchar
        description: >
          `ok`, or why there is no test or why it should be doubted.

  - name: experiment_decisions
    description: >
      What to do about each variant, from its goals and guardrails. One row per experiment and
      variant other than the control. It rests on sequential intervals, so it may be read every day.
    config:
      contract: {enforced: true}
    columns:
      - *experiment_id
      - *variant
      - name: as_of_date
        data_type: date
        description: >
          The last day of arrivals that counts. Null if there are no results yet.
      - name: decision
        data_type: varchar
        description: >
          The first that applies of `not_started`, `no_goal_metric`, `unhealthy`, `rollback`, `ship`,
          `futile`, `inconclusive` and `continue`.
      - name: decision_reason
        data_type: varchar
        description: >
          What to do and why, then any change since the start that could have altered the decision.
      - name: estimated_days_remaining
        data_type: integer
        description: >
          `days_needed`, or the days until `ends_on` if that is sooner. 0 for a final decision.
      - name: days_needed
        data_type: integer
        description: >
          The further days until the goals and guardrails could be resolved with 80% power, at the
          last week's rate of enrollment and whatever `ends_on` is. 0 for `ship`, `rollback` and
          `futile`. Null if no units are arriving, or there is no estimate.
      - name: is_decision_reachable
        data_type: boolean
        description: >
          Whether `ship`, `rollback` or `futile` is reached, or is likely by `ends_on`, or within
          365 days if there is none. Null if that is not known yet.
      - name: outlook
        data_type: varchar
        description: >
          For `continue`, a sentence: how long an answer will take, or why waiting won't help.

  - name: experiment_verdicts
    description: >
      What each metric shows, by the interval that the decision uses. One row per experiment,
      variant other than the control, and declared metric, with or without a result.
    config:
      contract: {enforced: true}
    columns:
      - *experiment_id
      - *variant
      - *metric
      - name: metric_role
        data_type: varchar
        description: >
          `goal`, `guardrail` or `secondary`.
      - *as_of_date
      - name: lift
        data_type: double
        description: The lift of the primary result.
      - name: verdict
        data_type: varchar
        description: >
          The first that applies of `unreliable`, `no_estimate`, `insufficient_data`, `worse` or
          `beyond_margin`, `windows_open`, `better`, `within_margin`, `margin_undecided` and
          `undecided`.
      - name: verdict_reason
        data_type: varchar
        description: The verdict as a clause that names the metric.
      - name: failed_check
        data_type: varchar
        description: For `unreliable`, the check that is the cause.
      - name: is_open
        data_type: boolean
        description: True for a goal or guardrail that is not resolved yet.
      - name: is_target_ruled_out
        data_type: boolean
        description: True for a goal that can't improve by `target_lift`.
      - name: days_needed
        data_type: integer
        description: As in `experiment_decisions`, for this metric. 0 unless it is open.
      - name: is_reachable
        data_type: boolean
        description: >
          Whether this metric is likely to be resolved in time. Null if that is not known.
      - name: outlook
        data_type: varchar
        description: >
          Why this metric won't be resolved in time, or what it waits for. Otherwise null.

  - name: experiment_summaries
    description: >
      Each experiment's plan, and whether its results can be trusted. One row per experiment.
    config:
      contract: {enforced: true}
    columns:
      - *experiment_id
      - name: description
        data_type: varchar
        description: The hypothesis, as declared.
      - name: starts_on
        data_type: date
        description: The first measured day.
      - name: enrollment_ends_on
        data_type: date
        description: The last day on which units enter, if declared.
      - name: ends_on
        data_type: date
        description: The last measured day, if declared.
      - name: as_of_date
        data_type: date
        description: The last rolled day. Null if there is none.
      - name: target_lift
        data_type: double
        description: The smallest lift worth finding.
      - name: stage
        data_type: varchar
        description: >
          `planned`, `running` or `ended`.
      - name: trust_state
        data_type: varchar
        description: >
          The first that applies of `unreliable`, `partly_unreliable`, `known_issue`, `warning`,
          `no_data` and `healthy`.
      - name: trust_reason
        data_type: varchar
        description: What the checks that fail or warn mean for the results. Null if all pass.
      - name: known_issues
        data_type: varchar
        description: >
          A sentence on each acknowledged incident, with its note. Null if there is none.
      - name: acknowledged_checks
        data_type: varchar
        description: The names of the checks behind `known_issues`, separated by `|`.

  - name: experiment_changes
    description: >
      Every definition that changed after its experiment's start. One row per change of a field.
    config:
      contract: {enforced: true}
    columns:
      - *experiment_id
      - name: changed_on
        data_type: date
        description: The last day covered by the first run that had the new value.
      - name: metric
        data_type: varchar
        description: The metric whose field changed. Null for a field of the experiment.
      - name: field_name
        data_type: varchar
        description: >
          The input's column, `alpha`, `control_variant`, or `metric` for a metric that was added or
          removed.
      - name: old_value
        data_type: varchar
        description: The value before, such as 7d or 2%. Null if it was blank.
      - name: new_value
        data_type: varchar
        description: The value after. Null if it is blank.

  - name: experiment_phases
    description: >
      The declared split in each phase. One row per experiment, phase and arm.
    config:
      contract: {enforced: true}
    columns:
      - *experiment_id
      - name: phase
        data_type: integer
        description: >
          Numbered from 0, in order of start.
      - name: phase_starts_at
        data_type: timestamp
        description: >
          In the time zone of `unlinked_timezone`. Null for the first phase.
      - name: variant
        data_type: varchar
        description: >
          The arm, which may be the control.
      - name: allocation
        data_type: double
        description: >
          The arm's share of the units that enroll in the phase. 0 if it does not enroll.

  - name: experiment_health
    description: >
      Whether each experiment's data can be trusted. One row per experiment and check.
    config:
      contract: {enforced: true}
    columns:
      - *experiment_id
      - name: check_name
        data_type: varchar
        description: The check, such as `sample_ratio`. docs/health.md lists them.
      - name: status
        data_type: varchar
        description: >
          `pass`, `warn` or `fail`. `dbt test` warns on `warn` and errors on `fail`.
      - name: value
        data_type: double
        description: >
          What the check measured: a p-value, a share, or a count of units, events or days.
      - name: message
        data_type: varchar
        description: What was found, and what to do about it.
      - name: is_acknowledged
        data_type: boolean
        description: True if the check passes only because an operator accepted its incident.

  - name: experiment_plans
    description: >
      What an experiment that has not started could detect, if it ended after 1 to 8 weeks. One row per
      experiment, goal or guardrail, and duration.
    config:
      contract: {enforced: true}
    columns:
      - *experiment_id
      - *metric
      - name: duration_days
        data_type: bigint
        description: The days from `starts_on` through `ends_on`.
      - name: units
        data_type: bigint
        description: The units that the metric would count by then, over all arms.
      - name: baseline_experiment_id
        data_type: varchar
        description: The experiment whose control arm gives the baseline.
      - name: baseline_mean
        data_type: double
        description: The control's expected mean at this duration.
      - name: minimum_detectable_lift
        data_type: double
        description: The lift that the decision's rule would find with 80% power.
      - name: target_lift
        data_type: double
        description: The smallest lift worth finding.
      - name: power
        data_type: double
        description: The probability that the decision's rule finds a true lift of `target_lift`.
      - name: status
        data_type: varchar
        description: "`ok`, or why the figures are missing or less certain."

  - name: metric_moments
    description: >
      Each metric described in each arm, as of the last rolled day. One row per experiment, metric,
      arm and segment. An experiment with one variant describes a plain population. A ratio's row
      describes its numerator.
    config:
      contract: {enforced: true}
    columns:
      - *experiment_id
      - *metric
      - name: variant
        data_type: varchar
        description: The arm, which may be the control.
      - *segment_name
      - *segment_value
      - *measured_from
      - *as_of_date
      - *status
      - *status_codes
      - *status_severity
      - name: units
        data_type: bigint
        description: Units enrolled, with or without events.
      - name: total
        data_type: double
        description: The sum of the units' totals, after any cap.
      - name: unit_mean
        data_type: double
        description: >
          `total` over `units`.
      - name: unit_variance
        data_type: double
        description: The variance of the units' totals, estimated from the clusters.
      - name: unit_mean_std_error
        data_type: double
        description: The standard error of `unit_mean`.
      - name: events
        data_type: bigint
        description: Events measured.
      - name: event_mean
        data_type: double
        description: >
          The events' mean value, before any cap. An event of a `count` or `active_days` metric has
          value 1.
      - name: event_variance
        data_type: double
        description: The sample variance of the events' values, which is exact.
