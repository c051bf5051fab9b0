{# SQL for the text of verdicts and decisions, which is written for a product manager. #}
{% macro get_check_descriptions() %}
    {{ return({
        "allocation_drift": "the split between the arms changed without being declared",
        "arm_size": "an arm has very few units",
        "assignments": "nobody is enrolled",
        "assignments_changed": "assignments changed after they were counted",
        "cap": "too few units have data to set a percentile cap",
        "covariate_balance": "the arms already differed before the experiment",
        "daily_totals": "events look like daily totals, but are not declared as such",
        "definition": "a definition is invalid, or changed after the start",
        "duplicate_events": "events were loaded twice",
        "early_events": "events were deleted before their day was counted",
        "erased_units": "many units were erased",
        "events_after_close": "events arrived after the experiment was closed",
        "events_withheld": "an arm was too small for its first events to be kept",
        "events_without_unit": "most events belong to no unit",
        "future_events": "events are dated in the future",
        "held": "the latest days could not be added",
        "incomplete_history": "events that a metric needed were already deleted",
        "key": "the key that it started with is missing",
        "late_assignments": "assignments arrived after their events were deleted",
        "late_links": "logins arrived after events that may belong to them were deleted",
        "late_phase": "a change of the split was declared too late for some units",
        "metric_events": "a metric has no events",
        "missed_events": "events arrived too late to be counted",
        "missing_days": "a day has no events",
        "missing_values": "events lost their values",
        "multiple_variants": "units were in more than one arm",
        "negative_values": "refunds can exceed the capped amounts that they reverse",
        "partial_load": "a day was only partly loaded",
        "pending_events": "late events are waiting to be counted",
        "pending_units": "late assignments are waiting to be counted",
        "placeholder_unit_id": "many units share one id",
        "randomized_design": "the randomization of the answers can't be undone",
        "renamed_events": "events were renamed",
        "repeated_answers": "units answered more than once",
        "rescaled_values": "the size of the events' values changed suddenly",
        "retention": "events are not kept for as long as a metric needs",
        "retention_ended": "a metric stopped because its events are not kept longer",
        "retried_events": "events were sent again after the first copies were deleted",
        "sample_ratio": "the arms' sizes don't match the planned split",
        "store": "the stored totals are damaged",
        "stored_definition": "a metric goes on under its earlier definition",
        "truncated_days": "a day lacks some of its hours",
        "unattributed_events": "a growing share of events belongs to no unit",
        "unmapped_events": "events were linked to their units too late",
        "unmatched_unit_ids": "ids in the events don't match those in the assignments",
        "unreadable_input": "some rows can't be read",
        "unverified_events": "late events may repeat ones that were deleted",
        "updated_events": "events changed after they were counted",
    }) }}
{% endmacro %}

{# What the check named by the expression `check_name` found, as a clause. #}
{% macro describe_check(check_name) %}
    case
        {{ check_name }}
        {% for name, description in unlinked.get_check_descriptions().items() %}
            when '{{ name }}' then {{ unlinked.quote_literal(description) }}
        {% endfor %}
        else 'the check of ' || replace({{ check_name }}, '_', ' ') || ' found a problem'
    end
{% endmacro %}

{# "1 day", or "4,112 days". #}
{% macro format_count(count, noun) %}
    format(
        '{:,} {{ noun }}{}',
        try_cast(ceil({{ count }}) as bigint),
        if(ceil({{ count }}) = 1, '', 's')
    )
{% endmacro %}

{% macro capitalize(text) -%} upper(left({{ text }}, 1)) || substr({{ text }}, 2) {%- endmacro %}
