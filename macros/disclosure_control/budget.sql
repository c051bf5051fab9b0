{# Divides unlinked_privacy_rho among the metrics that one event can move, and reports what they spend. #}
{% macro get_privacy_rho() %}
    {% set value = unlinked.get_setting("privacy_rho") %}
    {% if value is boolean or not 1e-6 <= value | float(-1) <= 1e30 %}
        {% do unlinked.raise_error(
            "unlinked_privacy_rho is '" ~ value ~ "'. Set it to a positive number from 1e-6 to 1e30, such as "
            ~ unlinked.get_setting_defaults().unlinked_privacy_rho ~ "."
        ) %}
    {% endif %}
    {{ return("cast('" ~ value | float ~ "' as double)") }}
{% endmacro %}

{# The loaded days of each event name that a metric's stored batches read, by period. #}
{% macro select_stored_spans(records) %}
    select
        experiment_id,
        metric,
        {{ unlinked.unnest_array("event_names") }} as event_name,
        first_day,
        first_outcome_day,
        last_day
    from
        (
            select
                experiment_id,
                metric,
                max(event_names) as event_names,
                {{ unlinked.convert_date_to_day("min(pre_reads_from)") }} as first_day,
                {{ unlinked.convert_date_to_day("min(outcome_reads_from)") }} as first_outcome_day,
                max(batch_day) as last_day
            from {{ unlinked.read_records(records, "ledger") }}
            group by experiment_id, metric
        ) as metrics
{% endmacro %}

{# Likewise with the batches that the plan is about to roll. #}
{% macro select_planned_spans(context, plan) %}
    select experiment_id, metric, event_name, first_day, last_day
    from ({{ unlinked.select_stored_spans(context.store) }}) as stored
    union all
    select experiment_id, metric, event_name, pre_start_day, batch_day
    from {{ plan.pending_batches }} as batches
    inner join {{ plan.metric_event_names }} as names using (experiment_id, metric)
    where batch_day <= {{ context.through_day }}
{% endmacro %}

{# Per metric and event name: the experiment's metrics that read the name, and the most experiments that do on one day. #}
{% macro select_sharing(spans) %}
    with
        metrics as ({{ spans }}),

        experiments as (
            select
                experiment_id,
                event_name,
                count(distinct metric) as metric_count,
                min(first_day) as first_day,
                max(last_day) as last_day
            from metrics
            group by experiment_id, event_name
        ),

        -- The count of experiments can rise only on a day on which one of them starts to read.
        days as (
            select event_name, day, count(*) as experiment_count
            from (select distinct event_name, first_day as day from experiments) as starts
            inner join experiments using (event_name)
            where day between first_day and last_day
            group by event_name, day
        )

    select
        experiment_id,
        metric,
        event_name,
        metric_count,
        first_day,
        last_day,
        max(experiment_count) as experiment_count
    from (select distinct experiment_id, metric, event_name from metrics) as named
    inner join experiments using (experiment_id, event_name)
    inner join days using (event_name)
    where day between first_day and last_day
    group by all
{% endmacro %}

{#
    The most experiments that one event can count in, among those that share days with an open one. An event
    has one id for each unit_id_column. Experiments whose assignments are gone count as they last did.
#}
{% macro count_unit_experiments(context, sharing, assignment_days, is_open) %}
    {% set query %}
        with
        experiments as (
            select experiment_id, max(experiment_count) as experiment_count
            from {{ sharing }}
            where last_day >= (select min(first_day) from {{ sharing }} where {{ is_open }})
            group by experiment_id
        ),

        stored as (select experiment_id, max(max_unit_experiments) as stored_count from {{ context.store }} group by 1),

        assigned as (select experiment_id, sum(row_count) as row_count from {{ assignment_days }} group by 1)

        select experiments.*, stored_count, row_count, unit_id_column, {{ is_open }} as is_open
        from experiments
        left join stored using (experiment_id)
        left join assigned using (experiment_id)
        left join {{ context.experiments }} using (experiment_id)
    {% endset %}
    {% set experiments = unlinked.create_temp_table("sharing_experiments", query) %}
    {% set query %}
        select
            coalesce(max(experiment_count), 1) as concurrent_count,
            coalesce(max(stored_count) filter (where is_open), 1) as known_count,
            coalesce(max(stored_count) filter (where row_count is null), count(*) - count(row_count)) as unassigned_count,
            {{ unlinked.count_hash_partitions(context, "sum(row_count)") }} as partition_count
        from {{ experiments }}
    {% endset %}
    {% set summary, counts = unlinked.fetch_rows(query)[0], {} %}
    {% if summary.known_count >= summary.concurrent_count %}
        {{ return(summary.concurrent_count) }}
    {% endif %}
    {% for index in range(summary.partition_count) %}
        {% set query %}
            select unit_id_column, max(experiment_count) as experiment_count
            from (
                select unit_id_column, unit_id, count(distinct experiment_id) as experiment_count
                from {{ unlinked.read_exposures(context) }} as exposures
                inner join {{ experiments }} on trim(experiment_text) = experiment_id
                where {{ unlinked.is_in_partition("unit_id", summary, index) }}
                group by 1, 2
            ) as units
            group by unit_id_column
        {% endset %}
        {% for row in unlinked.fetch_rows(query) if row.experiment_count > counts.get(row.unit_id_column, 0) %}
            {% do counts.update({row.unit_id_column: row.experiment_count}) %}
        {% endfor %}
    {% endfor %}
    {{ return([counts.values() | sum + summary.unassigned_count, 1] | max) }}
{% endmacro %}

{# Each metric's share of the budget: that of the most shared event name that it reads. #}
{% macro select_budgets(sharing, unit_experiment_count) %}
    {% set experiment_count = "least(experiment_count, " ~ unit_experiment_count ~ ")" %}
    select
        experiment_id,
        metric,
        {{ unlinked.get_privacy_rho() }} / max(metric_count * {{ experiment_count }}) as metric_rho,
        cast(max({{ experiment_count }}) as int) as max_unit_experiments
    from {{ sharing }}
    group by experiment_id, metric
{% endmacro %}

{# The budgets of the metrics in `spans`. `is_open` is a condition on experiment_id. #}
{% macro build_budgets(context, spans, assignment_days, is_open) %}
    {% set sharing = unlinked.build_step(context, "sharing", unlinked.select_sharing(spans)) %}
    {% set count = unlinked.count_unit_experiments(context, sharing, assignment_days, is_open) %}
    {{ return(unlinked.build_step(context, "budgets", unlinked.select_budgets(sharing, count))) }}
{% endmacro %}

{# The budgets that have fallen since their metrics' noise was calibrated. #}
{% macro select_lowered_budgets(store, budgets, is_open) %}
    select *
    from (select * from {{ budgets }} where {{ is_open }}) as budgets
    semi join
        {{ store }} as stored
        on {{ unlinked.match_columns("budgets", "stored", ["experiment_id", "metric"]) }}
        and stored.metric_rho > budgets.metric_rho * (1 + 1e-9)
{% endmacro %}
