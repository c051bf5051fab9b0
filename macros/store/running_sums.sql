{#
    Adds new days to the running sums, after taking out the pending days that they restate. `steps` has
    the `stored` records, the `pending` days, the `records` of the new days, and the `budgets` to update.
#}
{% macro build_update_steps(context, steps) %}
    {% set add = unlinked.add_step %}
    {% do add(context, steps, "undone", unlinked.select_undone_days(steps), "sensitive") %}
    {% do add(context, steps, "added", unlinked.select_added_batches(steps)) %}
    {% do add(context, steps, "days", unlinked.select_moment_days(steps), "parts") %}
    {% set moments = unlinked.select_running_moments(steps) %}
    {% do add(context, steps, "calibrated", unlinked.select_calibrated_moments(moments), "parts") %}
    {% do steps.update(secret=unlinked.build_noise_secret()) %}
    {% do add(context, steps, "updated", unlinked.select_updated_records(steps)) %}
    {{ return(steps) }}
{% endmacro %}

{% macro select_undone_days(steps) %}
    select pending.*
    from {{ steps.pending }} as pending
    semi join
        {{ unlinked.read_records(steps.records, "ledger") }} as ledger using (
            experiment_id, metric, batch_date
        )
{% endmacro %}

{#
    The new batches by period, with the metric's counters before and after each. A restated batch keeps a
    pre-period that is folded already.
#}
{% macro select_added_batches(steps) %}
    {% set counters = unlinked.get_event_counters() %}
    with
        stored as (select * from {{ steps.stored }} as stored where kind = 'ledger'),

        undone as (select * from {{ steps.undone }} where moment_id is null),

        bases as (
            select
                experiment_id,
                metric
                {% for name in counters %}
                    , coalesce(min(prior_{{ name }}), max({{ name }})) as base_{{ name }}
                {% endfor %}
            from stored
            left join
                (select * from undone where period = 'outcome') as outcomes using (
                    experiment_id, metric
                )
            where events_attributed is not null
            group by experiment_id, metric
        ),

        batches as (
            select ledger.* except (period), periods.period
            from {{ unlinked.read_records(steps.records, "ledger") }} as ledger
            cross join (values ('outcome'), ('pre')) as periods(period)
        )

    select
        experiment_id,
        metric,
        batch_date,
        batches.write_id,
        batches.event_names,
        period,
        if(period <> 'outcome', batches.pre_reads_from, batches.outcome_reads_from) as reads_from
        {% for name, aggregate in counters.items() %}
            {% set base = "coalesce(base_" ~ name ~ ", 0)" %}
            {% set add = "cast(%s + %s as bigint)" if aggregate == "sum" else "greatest(%s, %s)" %},
            {{ add % (base, "coalesce(" ~ aggregate ~ "(batches." ~ name ~ ") over earlier, 0)") }}
            as prior_{{ name }},
            {{ add % (base, "coalesce(" ~ aggregate ~ "(batches." ~ name ~ ") over through, 0)") }}
            as {{ name }}
        {% endfor %}
    from batches
    left join bases using (experiment_id, metric)
    left join
        (select experiment_id, metric, batch_date, kind as stored_kind from stored) as kept using (
            experiment_id, metric, batch_date
        )
    left join undone using (experiment_id, metric, batch_date, period)
    where period = 'outcome' or stored_kind is null or undone.period is not null
    window
        through as (partition by experiment_id, metric, period order by batch_date),
        earlier as (
            partition by experiment_id, metric, period
            order by batch_date
            rows between unbounded preceding and 1 preceding
        )
{% endmacro %}

{#
    Each moment's new days, after a row for what stays of its stored sums. `prior_*` are the sums before a
    row. A whole arm's come from the first undone day, so that a corrected outlier leaves no rounding error.
#}
{% macro select_moment_days(steps) %}
    {% set sums = unlinked.get_moment_sums() %}
    {% set others = unlinked.get_record_schemas().moments | reject("in", sums) | join(", ") %}
    {% set earlier = "over (partition by moment_id order by is_new, batch_date rows between unbounded preceding and 1 preceding)" %}
    with
        undone as (
            select
                moment_id,
                sum(total) as undone_total
                {% for name in sums %}
                    , min_by(prior_{{ name }}, batch_date) as prior_{{ name }}
                {% endfor %}
            from {{ steps.undone }}
            group by moment_id
        ),

        days as (
            select
                false as is_new,
                {{ others }}
                {% for name in sums %}
                    ,
                    coalesce(
                        prior_{{ name }},
                        {{ "total - undone_total, " if name == "total" }}{{ name }}
                    ) as {{ name }}
                {% endfor %}
            from {{ steps.stored }} as stored
            semi join {{ steps.budgets }} as budgets using (experiment_id, metric)
            left join undone using (moment_id)
            where kind = 'moments'
            union all
            select true, {{ others }}, {{ sums | join(", ") }}
            from {{ steps.records }} as records
            semi join {{ steps.added }} using (experiment_id, metric, period, batch_date)
            where kind = 'moments'
        ),

        -- A day's squared deviations grow by the distance between its mean and that of the
        -- earlier days.
        centered as (
            select
                * except (event_deviations),
                sum(1e0 * events) {{ earlier }} as earlier_events,
                sum(event_total) {{ earlier }} as earlier_total,
                event_total / nullif(events, 0)
                - earlier_total / nullif(earlier_events, 0) as distance,
                days.event_deviations + coalesce(
                    power(distance, 2)
                    * events
                    * earlier_events
                    / nullif(events + earlier_events, 0),
                    0
                ) as event_deviations
            from days
        )

    select
        *
        {% for name, type in sums.items() %}
            ,
            case
                when segment_name = 'all'
                then cast(coalesce(sum({{ name }}) {{ earlier }}, 0) as {{ type }})
            end as prior_{{ name }}
        {% endfor %}
    from centered
{% endmacro %}

{# Each moment's sums after the new days, with its metric's budget and the variances of the noise that it has. #}
{% macro select_running_moments(steps) %}
    {% set key = unlinked.get_moment_key() | join(", ") %}
    select
        moment_id,
        {{ key }},
        max(max(batch_date)) over (partition by experiment_id, metric) as batch_date,
        max_by(
            units, {{ unlinked.build_struct({"is_new": "is_new", "batch_date": "batch_date"}) }}
        ) as units,
        min(measured_from) as measured_from,
        max(budgets.metric_rho) as metric_rho,
        max(budgets.max_unit_experiments) as max_unit_experiments
        {% for name in ["clusters", "square_cells", "subsets", "weights", "quantile_level", "unit_limit"] %}
            , max({{ name }}) as {{ name }}
        {% endfor %}
        {% for array in unlinked.get_cell_arrays().values() %}
            , coalesce(max({{ array.variance }}), 0) as stored_{{ array.variance }}
        {% endfor %}
        {% for name, type in unlinked.get_moment_sums().items() %}
            , cast(sum({{ name }}) as {{ type }}) as {{ name }}
        {% endfor %}
    from {{ steps.days }} as days
    inner join {{ steps.budgets }} as budgets using (experiment_id, metric)
    group by moment_id, {{ key }}
{% endmacro %}

{# The stored cells plus the new days' and less the undone days', before this write's noise. #}
{% macro select_running_cells(steps) %}
    {% set arrays = unlinked.get_cell_arrays() %}
    {% set lengths %}(
        {% for name, array in arrays.items() %}
            select moment_id, '{{ name }}' as array_name, {{ array.length }} as cell_count from {{ steps.calibrated }} {{ "union all" if not loop.last }}
        {% endfor %}
    ){% endset %}
    select moment_id, array_name, cell_index, sum(cell_value) as cell_value
    from
        (
            select moment_id, array_name, cell_index, cell_value
            from ({{ unlinked.select_cell_rows(steps.days, ["moment_id"], arrays) }}) as added
            union all
            select moment_id, array_name, cell_index, - cell_value
            from ({{ unlinked.select_cell_rows(steps.undone, ["moment_id"], arrays) }}) as undone
            union all
            {{ unlinked.select_zero_cells(lengths, ["moment_id"]) }}
        ) as cells
    group by moment_id, array_name, cell_index
{% endmacro %}

{# Likewise the buckets of histograms. `is_stored` marks those that have noise already. #}
{% macro select_running_buckets(steps) %}
    select
        moment_id,
        lower_edge,
        upper_edge,
        not bool_and(is_new) as is_stored
        {% for name in ["events", "total", "squares"] %}
            , sum(direction * {{ name }}) as {{ name }}
        {% endfor %}
    from
        (
            select 1 as direction, *
            from ({{ unlinked.select_bucket_rows(steps.days, ["is_new", "moment_id"]) }}) as added
            union all
            select -1, true, *
            from ({{ unlinked.select_bucket_rows(steps.undone, ["moment_id"]) }}) as undone
        ) as buckets
    group by moment_id, lower_edge, upper_edge
{% endmacro %}

{# The records to store: the running moments, and the new days' others. Only a metric's last batch keeps counters. #}
{% macro select_updated_records(steps) %}
    {% set schemas, counters = unlinked.get_record_schemas(), unlinked.get_event_counters() %}
    {% set ledger_columns = ["write_id"] + schemas.ledger | reject("in", counters) | list %}
    {% set key = "experiment_id, metric, batch_date" %}
    with
        last_batches as (
            select {{ key }}, {{ counters | join(", ") }}
            from {{ steps.added }}
            where period = 'outcome'
            qualify batch_date = max(batch_date) over (partition by experiment_id, metric)
        )

    select {{ unlinked.select_records("moments", {"total": "noisy_total"}, schemas.moments) }}
    from ({{ unlinked.select_noisy_moments(steps) }}) as moments
    union all
    select {{ unlinked.select_records("ledger", same=ledger_columns + counters | list) }}
    from
        (
            select {{ ledger_columns | join(", ") }}
            from {{ steps.records }} as records
            where kind = 'ledger'
        ) as ledger
    left join last_batches using ({{ key }})
    union all
    select {{ unlinked.select_records("ledger", same=ledger_columns) }}
    from {{ steps.stored }} as stored
    semi join last_batches using (experiment_id, metric)
    anti join {{ steps.added }} using ({{ key }})
    where kind = 'ledger' and events_attributed is not null
    union all
    select {{ unlinked.get_store_columns() | join(", ") }}
    from {{ steps.records }} as records
    where kind not in ('moments', 'ledger')
{% endmacro %}

{# The new days as rows of the pending table. #}
{% macro select_new_pending_days(steps, write_id, is_migration=false) %}
    {% set columns = unlinked.get_pending_columns() %}
    {% set stamp = {"write_id": "coalesce(write_id, " ~ write_id ~ ")", "migrated_by": "'" ~ invocation_id ~ "'" if is_migration else "null"} %}
    {% set key = ["experiment_id", "metric", "period", "batch_date"] %}
    {% set batch_columns = ["reads_from", "event_names"] + ("prior_" ~ unlinked.get_event_counters() | join(" prior_")).split() %}
    select {{ unlinked.select_typed_columns(columns, stamp, key + batch_columns) }}
    from {{ steps.added }}
    union all
    select
        {{ unlinked.select_typed_columns(columns, stamp, columns | reject("in", batch_columns) | list) }}
    from {{ steps.days }} as days
    inner join
        (select write_id, {{ key | join(", ") }} from {{ steps.added }}) as added using (
            {{ key | join(", ") }}
        )
    where is_new
{% endmacro %}

{#
    Stores the new days' `records`, and brings the noise of the metrics in `budgets` up to them. Pending days
    count only once the store has their batch, so they are written first and a crash changes nothing.
#}
{% macro update_store(context, records, budgets, write_id) %}
    {% set store, pending = context.store, unlinked.get_pending_table(context.store) %}
    {% set steps = unlinked.build_update_steps(context, {
        "stored": store, "pending": "(" ~ unlinked.select_pending_days(store) ~ ")", "records": records, "budgets": budgets,
    }) %}
    {% set metric_key, batch_key = "experiment_id, metric", "experiment_id, coalesce(metric, ''), batch_date" %}
    {% set is_replaced %}
        kind in ('enrollment', 'window', 'ledger') and ({{ batch_key }}) in (
            select {{ batch_key }} from {{ steps.updated }} where kind in ('enrollment', 'ledger') and write_id is null
        )
        or kind = 'moments' and ({{ metric_key }}) in (select {{ metric_key }} from {{ steps.updated }} where kind = 'moments')
        or events_attributed is not null and ({{ metric_key }}) in (select {{ metric_key }} from {{ steps.added }})
    {% endset %}
    {% do unlinked.insert_by_name(pending, unlinked.get_pending_columns(), unlinked.select_new_pending_days(steps, write_id)) %}
    {% do unlinked.replace_rows(
        store, is_replaced, ["format_version"] + unlinked.get_store_columns() | list,
        unlinked.select_stamped_records("select * from " ~ steps.updated, write_id),
    ) %}
{% endmacro %}
