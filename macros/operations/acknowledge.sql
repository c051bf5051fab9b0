{#
    Accepts what a check currently reports. A blocked day is then rolled as it is, and the check passes,
    while the results' `status` keeps the caveat. `experiment_id`, `metric` and `day` narrow the choice.
#}
{% macro acknowledge(check_name, experiment_id=none, metric=none, day=none, note=none) %}
    {% set store = unlinked.get_built_store() %}

    {% if unlinked.validate_store_format(store).needs_migration %}
        {% do unlinked.raise_error("the store is in an earlier format. Run `dbt run` first, which migrates it.") %}
    {% endif %}
    {% if note is not none and note | string | length > 200 %}
        {% do unlinked.raise_error("note has " ~ note | string | length ~ " characters, and every affected row's status shows it. Use at most 200.") %}
    {% endif %}
    {% set check_name = check_name | string | trim | lower %}
    {% set incidents = unlinked.select_open_incidents(store, check_name, experiment_id) %}
    {% do unlinked.validate_acknowledgeable(incidents, check_name) %}

    {% set conditions = ["check_name = " ~ unlinked.quote_literal(check_name)] %}
    {% if experiment_id is not none %}
        {% do conditions.append("experiment_id = " ~ unlinked.quote_literal(experiment_id)) %}
    {% endif %}
    {% if metric is not none %}
        {% do conditions.append("(is_health_row or metric = " ~ unlinked.quote_literal(metric) ~ ")") %}
    {% endif %}
    {% set date = unlinked.convert_day_to_date(unlinked.parse_day(day, "day")) if day is not none %}
    {% if date %}
        {% do conditions.append("(is_health_row or batch_date = " ~ date ~ ")") %}
    {% endif %}
    {% set selected %}
        select distinct
            experiment_id, check_name, {{ date or "batch_date" }} as batch_date,
            {{ "metric" if metric is none else unlinked.quote_literal(metric) }} as metric
        from ({{ incidents }}) as incidents
        where {{ conditions | join(" and ") }}
    {% endset %}
    {% set rows = unlinked.fetch_rows(
        "select experiment_id, " ~ unlinked.cast_text("min(batch_date)") ~ " as day from (" ~ selected ~ ") as selected group by experiment_id order by 1"
    ) %}
    {% if not rows %}
        {% do unlinked.raise_error(
            check_name ~ " is not reported for that experiment_id, metric and day. See unlinked_run_report and experiment_health, or leave them out."
        ) %}
    {% endif %}

    {% do unlinked.append_records(store, "select " ~ unlinked.select_records(
        "acknowledgement", {"note": "null" if note is none else unlinked.quote_literal(note)}, ["experiment_id", "metric", "check_name", "batch_date"]
    ) ~ " from (" ~ selected ~ ") as selected") %}
    {% for row in rows %}
        {% do unlinked.log_info("acknowledged " ~ check_name ~ " for experiment " ~ row.experiment_id ~ " on " ~ row.day ~ ".") %}
    {% endfor %}
    {% do unlinked.log_info("run `dbt run` to roll any blocked days and refresh the results.") %}
{% endmacro %}

{#
    The run report's rows, and the other health checks that don't pass, dated at the experiment's latest batch.
    Where the health checks are computed on another engine, the operator's `check_name` and `experiment_id` stand in.
#}
{% macro select_open_incidents(store, check_name, experiment_id) %}
    {% set report = unlinked.get_suffixed_relation(store, "report") %}
    {% if not load_relation(report) %}
        {% do unlinked.raise_error("no run has reported yet. Run `dbt run` first.") %}
    {% endif %}
    {% set health = unlinked.has_estimates("experiments") and load_relation(ref("unlinked", "experiment_health")) %}
    with
        stored as (
            select experiment_id, max(batch_date) as last_date
            from {{ store }}
            where kind = 'ledger'
            group by experiment_id
        )

    select
        experiment_id,
        metric,
        check_name,
        -- A loss of assignments belongs to the next day, also where it blocks a restatement.
        greatest(
            from_date,
            case when check_name = 'assignments_changed' then last_date + 1 end,
            date '1970-01-01'
        ) as batch_date,
        false as is_health_row
    from {{ report }}
    left join stored using (experiment_id)
    {% if health or experiment_id is not none %}
        union all
        select experiment_id, null, check_name, last_date, true
        from
            (
                {% if health %}
                    select experiment_id, check_name from {{ health }} where status <> 'pass'
                {% else %}
                    select
                        {{ unlinked.quote_literal(experiment_id) }} as experiment_id,
                        {{ unlinked.quote_literal(check_name) }} as check_name
                {% endif %}
            ) as health
        inner join stored using (experiment_id)
        anti join {{ report }} using (experiment_id, check_name)
    {% endif %}
{% endmacro %}

{% macro validate_acknowledgeable(incidents, check_name) %}
    {% set reported = unlinked.fetch_column("select distinct check_name from (" ~ incidents ~ ") order by 1") %}
    {% set checks, names = unlinked.get_checks(), [] %}
    {% for name in reported if checks.get(name, {}).acknowledgement %}
        {% do names.append(name) %}
    {% endfor %}
    {% set choices = "These can be: " ~ names | join(", ") ~ "." if names else "Nothing that is reported can be." %}
    {% if check_name not in names %}
        {% do unlinked.raise_error(
            "check_name '" ~ check_name ~ "' can't be acknowledged, since "
            ~ ("the roll-up can't go on until its cause is fixed. " if check_name in reported else "the latest run did not report it. ")
            ~ choices
        ) %}
    {% endif %}
{% endmacro %}
