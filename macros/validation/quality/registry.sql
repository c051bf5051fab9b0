{#
    Every check (docs/health.md), grouped by its detector and scope. An entry has:

      scope            what it examines: an `experiment`, a `metric`, or an `event_name` of the source
      severity         what it adds to the `status` of the results: none, `warning` or `error`
      blocks           whether the roll-up stops at the day of the incident
      acknowledgement  which incidents one acknowledgement covers (see select_acknowledgements): by default `later_days`
      detector         the macro or the Python function that finds it
      summary          its text in `status`, or none for "failed"
      message          for the detectors of anomalies, the report's text, with {count}, {date} and {days}
      confirmation     a query on the inputs that decides an anomaly which the counts leave open
#}
{% macro get_checks() %}
    {% set checks = {} %}
    {% for defaults, detectors in [
        ({"severity": "error", "blocks": true}, unlinked.get_blocking_checks()),
        ({"severity": "warning", "blocks": false}, unlinked.get_notice_checks()),
        ({"severity": none, "blocks": false}, unlinked.get_readout_checks()),
    ] %}
        {% for (detector, scope), entries in detectors.items() %}
            {% for name, entry in entries.items() %}
                {% set common = dict(defaults, detector=detector or "check_" ~ name, scope=scope, acknowledgement="later_days") %}
                {% do checks.update({name: dict(common, **entry)}) %}
            {% endfor %}
        {% endfor %}
    {% endfor %}
    {{ return(checks) }}
{% endmacro %}

{% macro get_blocking_checks() %}
    {% set must_be_fixed = {"acknowledgement": none} %}
    {{ return({
        ("list_blocking_errors", "metric"): {"held": dict(must_be_fixed, summary="the latest run did not roll it")},
        ("list_experiment_errors", "experiment"): {}.fromkeys(["key", "store"], must_be_fixed),
        ("select_planning_errors", "metric"): {}.fromkeys(["definition", "unreadable_input", "retention", "cap"], must_be_fixed),
        ("select_assignment_changes", "experiment"): {
            "assignments_changed": {"acknowledgement": "earlier_days", "summary": "units were counted without some of their events"},
        },
        ("select_attribution_anomalies", "metric"): {
            "unmatched_unit_ids": {"confirmation": unlinked.select_unmatched_unit_ids,
                "message": "{count} events of {date} no longer match an assignment, likely because the format of unit_id "
                ~ "changed (letter case, spaces, a trailing .0). Write the ids alike in both views, and run again."},
            "placeholder_unit_id": {"scope": "experiment", "confirmation": unlinked.select_placeholder_ids,
                "message": "{count} events or assignments of {date} belong to one unit_id that many visitors seem to share, "
                ~ "likely a placeholder for a missing id. Make that id null in both views, and run again."},
        },
        ("select_volume_anomalies", "event_name"): {
            "renamed_events": {"confirmation": unlinked.select_renamed_events,
                "message": "{count} events of {date} are missing from the metric, likely because event_name changed its "
                ~ "letter case or spelling. Map the new name to the declared one in the events view, and run again."},
            "partial_load": {"acknowledgement": "day", "confirmation": unlinked.select_truncated_ids,
                "message": "About {count} events of {date} are missing, likely because a load was cut short. "
                ~ "Load the whole day, and run again."},
        },
        ("select_replay_anomalies", "event_name"): {
            "duplicate_events": {"acknowledgement": "day", "confirmation": unlinked.select_duplicate_events,
                "message": "{count} events loaded on {date} repeat other rows, likely because a load was replayed or the "
                ~ "table was rebuilt. Remove the duplicates, or filter them out in the events view, and run again."},
            "updated_events": {"message": "{count} events loaded on {date} belong to hours that were already counted, likely "
                ~ "because an update or a replay moved their loaded_at. Make loaded_at the time at which a row first arrived, "
                ~ "and run again. With unlinked_event_retention_days at {days}, late rows can be told from those."},
            "retried_events": {"acknowledgement": "day", "confirmation": unlinked.select_retried_events,
                "message": "{count} events loaded on {date} are likely retries, since other rows repeat an event_id, and their "
                ~ "first copies were purged. Set unlinked_event_retention_days to {days} for later days, and filter "
                ~ "these out in the events view."},
        },
        ("select_time_anomalies", "event_name"): {
            "future_events": {"summary": "some events occur days after they were loaded",
                "message": "{count} events of {date} occur days after they were loaded, likely because occurred_at has a "
                ~ "wrong clock, year or unit. Correct it in the events view."},
            "daily_totals": {"message": "All {count} events of {date} occur at midnight, likely because they are totals for "
                ~ "a day. If so, set is_daily_total in the metrics input, and run again."},
        },
        ("select_value_anomalies", "event_name"): {
            "missing_values": {"message": "{count} events of {date} have no value, unlike earlier days, likely because a "
                ~ "column or JSON property was renamed. Read the new property in the events view, and run again."},
            "rescaled_values": {"message": "The {count} values of {date} are about ten or more times larger or smaller than in "
                ~ "the week before, likely because their unit or currency changed. Convert them in the events view, and run again."},
        },
    }) }}
{% endmacro %}

{# The roll-up reports these, and goes on. #}
{% macro get_notice_checks() %}
    {{ return({
        ("select_notices", "metric"): {
            "missed_events": {"severity": "error", "acknowledgement": "day", "summary": "rows appeared or changed on a day already rolled"},
            "pending_events": {"acknowledgement": "earlier_days", "summary": "rows that landed late wait for the next batch"},
            "retention_ended": {"summary": "the metric stopped at the retention policy"},
            "stored_definition": {"summary": "measured under its earlier definition, until unlinked.restart_metric is run"},
            "late_phase": {"scope": "experiment", "summary": "some units are in the phase before their own, which was declared late"},
            "late_links": {"summary": "links arrived after events that may have been their aliases' were deleted"},
            "ignored_links": {"severity": none, "acknowledgement": none},
        },
        ("select_assignment_changes", "experiment"): {
            "pending_units": {"acknowledgement": "earlier_days", "summary": "backdated assignments wait for the next batch"},
        },
        ("select_quality_notices", "metric"): {
            "events_after_close": {"severity": "error", "acknowledgement": "earlier_days",
                "summary": "events of the measured period arrived after the last batch",
                "message": "{count} events that occurred from {date} on arrived after the experiment had closed, and went "
                ~ "uncounted, likely because a load was delayed or backfilled."},
        },
        ("select_volume_anomalies", "event_name"): {
            "missing_days": {"acknowledgement": "earlier_days", "summary": "a day has no events, or far fewer than usual",
                "message": "The source has no events, or far fewer than usual, on {date}. If they were deleted or never "
                ~ "loaded, totals per unit are too low in every arm."},
            "truncated_days": {"severity": "error", "acknowledgement": "earlier_days", "summary": "a day lacks some of its hours",
                "message": "Hours that usually have events have none on {date}, likely because a load was cut short or part "
                ~ "of the day was deleted. Load the missing rows, and the next run counts them."},
            "unmapped_events": {"summary": "events were purged before the view had found their unit",
                "message": "{count} events of {date} had no unit_id when they were purged, and the events view has an outer join "
                ~ "that may have found it later. Raise unlinked_event_retention_days to cover the delay of a login."},
        },
        ("select_time_anomalies", "metric"): {
            "early_events": {"acknowledgement": "earlier_days", "summary": "events were purged before the day on which they occurred was rolled",
                "message": "{count} events of {date} were loaded on an earlier day and purged, so a unit may count twice in "
                ~ "active_days or exceed its cap. Set unlinked_event_retention_days to {days}."},
        },
        ("select_replay_anomalies", "event_name"): {
            "unverified_events": {"summary": "late events may repeat an event_id that was purged",
                "message": "{count} events loaded on {date} belong to a purged day, so their event_id could not be compared. "
                ~ "Set unlinked_event_retention_days to {days}."},
        },
    }) }}
{% endmacro %}

{# The readout computes these from the stored sums, each in its function check_<name> (src/unlinked/experiments/health). #}
{% macro get_readout_checks() %}
    {% set error, warning = {"severity": "error"}, {"severity": "warning"} %}
    {{ return({
        (none, "experiment"): {
            "sample_ratio": error, "allocation_drift": error,
            "multiple_variants": dict(error, summary="many units were in more than one arm"),
            "erased_units": dict(warning, summary="many units left, and add nothing more"),
            "assignments": {}, "arm_size": {}, "events_without_unit": {}, "events_withheld": {},
            "late_events": {"acknowledgement": none}, "pre_period": {"acknowledgement": none},
        },
        (none, "metric"): {
            "covariate_balance": error, "metric_events": {},
            "late_assignments": dict(error, acknowledgement="earlier_days", summary="some units' first events were already deleted"),
            "incomplete_history": dict(error, acknowledgement="earlier_days", summary="some units' earlier events were already deleted"),
            "negative_values": dict(warning, acknowledgement="earlier_days", summary="a refund can exceed the capped amount that it reverses"),
            "unattributed_events": dict(warning, summary="a growing share of events has no unit_id"),
            "randomized_design": dict(error, summary="unusable randomized design"),
            "repeated_answers": dict(warning, summary="the rate is per answer, so units that answer more often count for more"),
        },
    }) }}
{% endmacro %}

{# The registry as a relation, for the readout and for matching acknowledgements. #}
{% macro select_checks(columns=["scope", "severity", "acknowledgement", "detector", "summary"]) %}
    {% set rows = [] %}
    {% for name, check in unlinked.get_checks().items() %}
        {% set cells = ["'" ~ name ~ "'", check.blocks] %}
        {% for column in columns %}
            {% do cells.append(unlinked.quote_literal(check[column]) if check[column] else "null") %}
        {% endfor %}
        {% do rows.append("(" ~ cells | join(", ") ~ ")") %}
    {% endfor %}
    select *
    from
        (values {{ rows | join(", ") }}) as checks(
            check_name, is_blocking, {{ columns | join(", ") }}
        )
{% endmacro %}
