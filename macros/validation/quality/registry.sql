{#
    Every check (docs/health.md). An entry has:

      scope            what it examines: an `experiment`, a `metric`, or an `event_name` of the source
      severity         what it adds to the `status` of the results: none, `warning` or `error`
      blocks           whether the roll-up stops at the day of the incident
      acknowledgement  which incidents one acknowledgement covers (see select_acknowledgements), or none
      detector         the macro or the Python function that finds it
      summary          its text in `status`, or none for "failed"
      message          for the detectors of anomalies, the report's text, with {count}, {date} and {days}
      confirmation     a query on the inputs that decides an anomaly which the counts leave open
#}
{% macro get_checks() %}
    {% set checks = {} %}
    {% for defaults, entries in [
        ({"severity": "error", "blocks": true}, unlinked.get_blocking_checks()),
        ({"severity": "warning", "blocks": false}, unlinked.get_notice_checks()),
        ({"severity": none, "blocks": false, "acknowledgement": "later_days"}, unlinked.get_readout_checks()),
    ] %}
        {% for name, entry in entries.items() %}
            {% do checks.update({name: dict(defaults, **entry)}) %}
        {% endfor %}
    {% endfor %}
    {{ return(checks) }}
{% endmacro %}

{% macro get_blocking_checks() %}
    {{ return({
        "held": {"scope": "metric", "detector": "list_blocking_errors", "summary": "the latest run did not roll it"},
        "key": {"scope": "experiment", "detector": "select_experiment_errors"},
        "store": {"scope": "experiment", "detector": "select_experiment_errors"},
        "definition": {"scope": "metric", "detector": "select_planning_errors"},
        "unreadable_input": {"scope": "metric", "detector": "select_planning_errors"},
        "retention": {"scope": "metric", "detector": "select_metric_errors"},
        "assignments_changed": {
            "scope": "experiment", "acknowledgement": "earlier_days", "detector": "select_assignment_changes",
            "summary": "units were counted without some of their events",
        },
        "unmatched_unit_ids": {
            "scope": "metric", "acknowledgement": "later_days", "detector": "select_attribution_anomalies",
            "confirmation": unlinked.select_unmatched_unit_ids,
            "message": "{count} events of {date} no longer match an assignment, likely because the format of unit_id "
                ~ "changed (letter case, spaces, a trailing .0). Write the ids alike in both views, and run again.",
        },
        "placeholder_unit_id": {
            "scope": "experiment", "acknowledgement": "later_days", "detector": "select_attribution_anomalies",
            "confirmation": unlinked.select_placeholder_ids,
            "message": "{count} events or assignments of {date} belong to one unit_id that many visitors seem to share, "
                ~ "likely a placeholder for a missing id. Make that id null in both views, and run again.",
        },
        "renamed_events": {
            "scope": "event_name", "acknowledgement": "later_days", "detector": "select_volume_anomalies",
            "confirmation": unlinked.select_renamed_events,
            "message": "{count} events of {date} are missing from the metric, likely because event_name changed its "
                ~ "letter case or spelling. Map the new name to the declared one in the events view, and run again.",
        },
        "partial_load": {
            "scope": "event_name", "acknowledgement": "day", "detector": "select_volume_anomalies",
            "confirmation": unlinked.select_truncated_ids,
            "message": "About {count} events of {date} are missing, likely because a load was cut short. "
                ~ "Load the whole day, and run again.",
        },
        "duplicate_events": {
            "scope": "event_name", "acknowledgement": "day", "detector": "select_replay_anomalies",
            "confirmation": unlinked.select_duplicate_events,
            "message": "{count} events loaded on {date} repeat other rows, likely because a load was replayed or the "
                ~ "table was rebuilt. Remove the duplicates, or filter them out in the events view, and run again.",
        },
        "updated_events": {
            "scope": "event_name", "acknowledgement": "later_days", "detector": "select_replay_anomalies",
            "message": "{count} events loaded on {date} belong to hours that were already counted, likely because an "
                ~ "update or a replay moved their loaded_at. Make loaded_at the time at which a row first arrived, and "
                ~ "run again. With unlinked_event_retention_days at {days}, late rows can be told from those.",
        },
        "retried_events": {
            "scope": "event_name", "acknowledgement": "day", "detector": "select_replay_anomalies",
            "confirmation": unlinked.select_retried_events,
            "message": "{count} events loaded on {date} are likely retries, since other rows repeat an event_id, and their "
                ~ "first copies were purged. Set unlinked_event_retention_days to {days} for later days, and filter "
                ~ "these out in the events view.",
        },
        "future_events": {
            "scope": "event_name", "acknowledgement": "later_days", "detector": "select_time_anomalies",
            "summary": "some events occur days after they were loaded",
            "message": "{count} events of {date} occur days after they were loaded, likely because occurred_at has a "
                ~ "wrong clock, year or unit. Correct it in the events view.",
        },
        "daily_totals": {
            "scope": "event_name", "acknowledgement": "later_days", "detector": "select_time_anomalies",
            "message": "All {count} events of {date} occur at midnight, likely because they are totals for a day. "
                ~ "If so, set is_daily_total in the metrics input, and run again.",
        },
        "missing_values": {
            "scope": "event_name", "acknowledgement": "later_days", "detector": "select_value_anomalies",
            "message": "{count} events of {date} have no value, unlike earlier days, likely because a column or JSON "
                ~ "property was renamed. Read the new property in the events view, and run again.",
        },
        "rescaled_values": {
            "scope": "event_name", "acknowledgement": "later_days", "detector": "select_value_anomalies",
            "message": "The {count} values of {date} are about ten or more times larger or smaller than in the week before, "
                ~ "likely because their unit or currency changed. Convert them in the events view, and run again.",
        },
    }) }}
{% endmacro %}

{# The roll-up reports these, and goes on. #}
{% macro get_notice_checks() %}
    {{ return({
        "missed_events": {
            "scope": "metric", "severity": "error", "acknowledgement": "day", "detector": "select_notices",
            "summary": "rows appeared or changed on a day already rolled",
        },
        "pending_events": {
            "scope": "metric", "acknowledgement": "earlier_days", "detector": "select_notices",
            "summary": "rows that landed late wait for the next batch",
        },
        "pending_units": {
            "scope": "experiment", "acknowledgement": "earlier_days", "detector": "select_assignment_changes",
            "summary": "backdated assignments wait for the next batch",
        },
        "retention_ended": {
            "scope": "metric", "acknowledgement": "later_days", "detector": "select_notices",
            "summary": "the metric stopped at the retention policy",
        },
        "events_after_close": {
            "scope": "metric", "severity": "error", "acknowledgement": "earlier_days", "detector": "select_quality_notices",
            "summary": "events of the measured period arrived after the last batch",
            "message": "{count} events that occurred from {date} on arrived after the experiment had closed, and went "
                ~ "uncounted, likely because a load was delayed or backfilled.",
        },
        "missing_days": {
            "scope": "event_name", "acknowledgement": "earlier_days", "detector": "select_volume_anomalies",
            "summary": "a day has no events, or far fewer than usual",
            "message": "The source has no events, or far fewer than usual, on {date}. If they were deleted or never "
                ~ "loaded, totals per unit are too low in every arm.",
        },
        "truncated_days": {
            "scope": "event_name", "severity": "error", "acknowledgement": "earlier_days", "detector": "select_partitions_with_gaps",
            "summary": "a day lacks some of its hours",
            "message": "Hours that usually have events have none on {date}, likely because a load was cut short or part "
                ~ "of the day was deleted. Load the missing rows, and the next run counts them.",
        },
        "early_events": {
            "scope": "metric", "acknowledgement": "earlier_days", "detector": "select_time_anomalies",
            "summary": "events were purged before the day on which they occurred was rolled",
            "message": "{count} events of {date} were loaded on an earlier day and purged, so a unit may count twice in "
                ~ "active_days or exceed its cap. Set unlinked_event_retention_days to {days}.",
        },
        "unverified_events": {
            "scope": "event_name", "acknowledgement": "later_days", "detector": "select_replay_anomalies",
            "summary": "late events may repeat an event_id that was purged",
            "message": "{count} events loaded on {date} belong to a purged day, so their event_id could not be compared. "
                ~ "Set unlinked_event_retention_days to {days}.",
        },
        "unmapped_events": {
            "scope": "event_name", "acknowledgement": "later_days", "detector": "select_volume_anomalies",
            "summary": "events were purged before the view had found their unit",
            "message": "{count} events of {date} had no unit_id when they were purged, and the events view has an outer join "
                ~ "that may have found it later. Raise unlinked_event_retention_days to cover the delay of a login.",
        },
    }) }}
{% endmacro %}

{# The readout computes these from the stored sums (src/unlinked/experiments/health). #}
{% macro get_readout_checks() %}
    {% set checks = {} %}
    {% for name, scope, severity, acknowledgement, summary in [
        ("sample_ratio", "experiment", "error", "later_days", none),
        ("allocation_drift", "experiment", "error", "later_days", none),
        ("covariate_balance", "metric", "error", "later_days", none),
        ("multiple_variants", "experiment", "error", "later_days", "many units were in more than one arm"),
        ("assignments", "experiment", none, "later_days", none),
        ("late_assignments", "metric", "error", "earlier_days", "some units' first events were already deleted"),
        ("erased_units", "experiment", "warning", "later_days", "many units left, and add nothing more"),
        ("arm_size", "experiment", none, "later_days", none),
        ("late_events", "experiment", none, none, none),
        ("events_without_unit", "experiment", none, "later_days", none),
        ("events_withheld", "experiment", none, "later_days", none),
        ("unattributed_events", "metric", "warning", "later_days", "a growing share of events has no unit_id"),
        ("metric_events", "metric", none, "later_days", none),
        ("incomplete_history", "metric", "error", "earlier_days", "some units' earlier events were already deleted"),
        ("negative_values", "metric", "warning", "earlier_days", "a refund can exceed the capped amount that it reverses"),
        ("pre_period", "experiment", none, none, none),
        ("randomized_design", "metric", "error", "later_days", "unusable randomized design"),
        ("repeated_answers", "metric", "warning", "later_days", "the rate is per answer, so units that answer more often count for more"),
    ] %}
        {% do checks.update({name: {
            "scope": scope, "severity": severity, "acknowledgement": acknowledgement, "summary": summary, "detector": "check_" ~ name,
        }}) %}
    {% endfor %}
    {{ return(checks) }}
{% endmacro %}

{# The registry as a relation, for the readout. #}
{% macro select_checks() %}
    {% set columns = ["scope", "severity", "acknowledgement", "detector", "summary"] %}
    select *
    from
        (
            values
                {% for name, check in unlinked.get_checks().items() %}
                    (
                        '{{ name }}',
                        {{ check.blocks }}
                        {% for column in columns %}
                            ,
                            {{ unlinked.quote_literal(check[column]) if check[column] else "null" }}
                        {% endfor %}
                    ){{ "," if not loop.last }}
                {% endfor %}
        ) as checks(check_name, is_blocking, {{ columns | join(", ") }})
{% endmacro %}

{# The names of the checks whose `field` has `value`, as a SQL list. #}
{% macro list_check_names(field, value) %}
    {% set names = [] %}
    {% for name, check in unlinked.get_checks().items() if check[field] == value %}
        {% do names.append(name) %}
    {% endfor %}
    {{ return("('" ~ names | join("', '") ~ "')") }}
{% endmacro %}
