{# Turns the daily records of format 2 into those of new days, for `migrate_store`. #}
{# Each population's days, as `select_moment_sizes` gives new ones. `is_stored` is false for a day that no comparison used. #}
{% macro select_legacy_moments(context, legacy) %}
    {% set limits, key = unlinked.get_limits(), unlinked.get_moment_key() %}
    {% set population = "experiment_id, variant, phase, segment_name, segment_value" %}
    {% set series = "partition by metric, " ~ population %}
    {% set phase = "partition by experiment_id, metric, phase" %}
    {% set is_arm = "segment_name = 'all' and period = 'outcome'" %}
    with
        -- Pre-periods were compared only on days on which every arm stored them.
        withheld as (
            select experiment_id, metric, phase, segment_name, batch_date
            from {{ legacy }}
            where not keeps_covariates and newcomers > 0
        ),

        -- Where contributors were not counted, each event is taken for one.
        sums as (
            select
                {{ key | reject("eq", "period") | join(", ") }},
                case period when 'outcome' then period else 'pre' end as period,
                batch_date,
                min(clusters) as day_clusters,
                min(coalesce(subsets, 0)) as day_subsets,
                sum(coalesce(contributors, events)) as contributors,
                sum(coalesce(unit_squares, day_squares)) as unit_squares
                {% for name in ["total", "events", "event_total", "event_deviations"] %}
                    , sum({{ name }}) as {{ name }}
                {% endfor %}
            from {{ legacy }} as moments
            where
                kind = 'moments'
                and period <> 'window'
                and clusters > 0
                and not (
                    period = 'newcomer_pre'
                    and exists (
                        select 1
                        from withheld
                        where
                            {{ unlinked.match_columns("withheld", "moments", ["experiment_id", "phase", "segment_name", "batch_date"]) }}
                            and coalesce(withheld.metric, moments.metric) = moments.metric
                    )
                )
            group by all
        ),

        enrolled as (
            select
                {{ population }},
                batch_date,
                units,
                legacy.weights,
                legacy.pre_period_days,
                legacy.min_group_size,
                hash_version,
                legacy.clusters as resolution,
                coalesce(
                    is_key_trusted, coalesce(declared.clusters, declared.subsets) is not null
                ) as has_declared_sizes,
                if(
                    hash_version > 1 or declared.subsets is not null, legacy.subsets, null
                ) as unit_subsets
            from {{ legacy }} as legacy
            left join {{ context.experiments }} as declared using (experiment_id)
            where kind = 'enrolment'
        ),

        ledger as (
            select
                experiment_id,
                metric,
                batch_date,
                quantile_level,
                entry_offset_micros,
                {{ unlinked.get_unit_limit() }} as unit_limit
            from {{ legacy }}
            where kind = 'ledger'
        ),

        listed as (
            select
                * except (units),
                if(
                    entry_offset_micros is null,
                    units,
                    sum(newcomers) over ({{ series }}, period order by batch_date)
                ) as units
            from enrolled
            inner join ledger using (experiment_id, batch_date)
            left join
                (
                    select {{ population }}, metric, batch_date, newcomers
                    from {{ legacy }}
                    where period = 'window'
                ) as windows using ({{ population }}, metric, batch_date)
            cross join (values ('outcome'), ('pre')) as periods(period)
            where period = 'outcome' or pre_period_days > 0 and quantile_level is null
        ),

        days as (
            select
                *,
                case when period = 'outcome' then day_clusters end as outcome_clusters,
                coalesce(
                    events * events / nullif(1e0 * contributors * sign(quantile_level), 0),
                    unit_squares
                ) as day_squares
            from listed
            left join sums using ({{ key | join(", ") }}, batch_date)
            where units > 0
        ),

        compared as (
            select
                *,
                {{ unlinked.compute_moment_id() }} as moment_id,
                max(case when segment_name = 'all' then units end) over arm as arm_units,
                max(case when segment_name = 'all' then day_squares end) over arm as arm_squares,
                count(case when {{ is_arm }} and units >= min_group_size then 1 end) over day
                as large_arm_count,
                max(resolution) over series as unit_clusters,
                coalesce(
                    min(
                        if(
                            outcome_clusters >= {{ limits.default_clusters }},
                            outcome_clusters,
                            null
                        )
                    ) over series,
                    max(if(outcome_clusters >= 8, outcome_clusters, null)) over series,
                    {{ limits.default_clusters }}
                ) as common_clusters,
                coalesce(
                    min(case when period = 'outcome' then day_subsets end) over series,
                    max(unit_subsets) over series
                ) as common_subsets,
                bool_or(unit_subsets is not null and has_declared_sizes) over series as has_subsets
            from days
            window
                series as ({{ series }}),
                day as ({{ phase }}, batch_date),
                arm as ({{ phase }}, batch_date, variant, period)
        )

    select
        *,
        arm_units >= min_group_size
        and large_arm_count >= least(max(large_arm_count) over ({{ phase }}), 2) as is_stored,
        least(
            common_clusters,
            unit_clusters,
            if(hash_version = 1 and not has_declared_sizes, {{ limits.default_clusters }}, null)
        ) as clusters,
        case
            when has_subsets and period = 'outcome' and quantile_level is null
            then nullif(common_subsets, 0)
        end as subsets
    from compared
{% endmacro %}

{# The legacy lists `column`, one row per `cell`, each with its day's row of `moments`. #}
{% macro select_legacy_cells(legacy, moments, column) %}
    select moments.*, cell, cell_clusters
    from
        (
            select
                {{ unlinked.get_moment_key() | reject("eq", "period") | join(", ") }},
                case when period in ('newcomer_pre', 'pre') then 'pre' else period end as period,
                batch_date,
                clusters as cell_clusters,
                {{ unlinked.unnest_array(column) }} as cell
            from {{ legacy }}
            where kind = 'moments'
        ) as cells
    inner join
        {{ moments }} as moments using ({{ unlinked.get_moment_key() | join(", ") }}, batch_date)
    where is_stored and day_clusters is not null
{% endmacro %}

{# An outcome in too few clusters is left to `pooled_deviation`. A pre-period is spread evenly over the clusters that it covers. #}
{% macro select_legacy_day_cells(legacy, moments) %}
    {% set spread %}(
        select *, {{ unlinked.unnest_array(unlinked.list_integers(0, "part_count - 1")) }} as part
        from (
            select *, greatest({{ unlinked.divide_integers("clusters", "cell_clusters") }}, 1) as part_count
            from ({{ unlinked.select_legacy_cells(legacy, moments, "cluster_cells") }}) as cells
            where period = 'pre' or cell_clusters >= clusters
        ) as counted
    ){% endset %}
    {% for name, field, condition in [
        ("cluster_totals", "total", "true"), ("cluster_squares", "day_squares", "has_declared_sizes and segment_name = 'all' and quantile_level is null"),
    ] %}
        select
            moment_id,
            batch_date,
            '{{ name }}' as array_name,
            clusters as cell_count,
            (greatest(cell.cluster, 0) + part * cell_clusters) % clusters as cell_index,
            cell.{{ field }} / part_count as cell_value
        from {{ spread }} as spread
        where {{ condition }}
        union all
    {% endfor %}
    select moment_id, batch_date, 'subset_totals', subsets, cell.subset, cell.total
    from ({{ unlinked.select_legacy_cells(legacy, moments, "subset_cells") }}) as cells
    where cell.subset between 0 and subsets - 1
{% endmacro %}

{# Each bucket's events go to the bucket of the whole arm whose middle is nearest. #}
{% macro select_legacy_buckets(legacy, moments) %}
    {% set distance = "abs(own.cell.lower + own.cell.upper - arm.cell.lower - arm.cell.upper)" %}
    with buckets as ({{ unlinked.select_legacy_cells(legacy, moments, "histogram") }})
    select
        moment_id,
        batch_date,
        nearest.lower as lower_edge,
        nearest.upper as upper_edge,
        sum(events) as events,
        0 as total,
        0 as squares
    from
        (
            select
                own.moment_id,
                batch_date,
                max(own.cell.events) as events,
                min_by(arm.cell, {{ distance }}) as nearest
            from buckets as own
            inner join buckets as arm using (experiment_id, metric, variant, phase, batch_date)
            where arm.segment_name = 'all'
            group by own.moment_id, batch_date, own.cell.lower, own.cell.upper
        ) as matched
    group by moment_id, batch_date, nearest.lower, nearest.upper
{% endmacro %}

{# The enrollment and window records, with their lists of unit counts as arrays. #}
{% macro select_legacy_unit_counts(legacy) %}
    {% set cells %}(
        {% for name, column, index, length in [
            ("cluster_units", "cluster_cells", "cluster", "clusters"), ("deleted_cluster_units", "departed_cells", "cluster", "clusters"),
            ("subset_units", "subset_cells", "subset", "subsets"), ("unweighted_cells", "subset_cells", "subset + 1", "1"),
        ] %}
            select moment_id, '{{ name }}' as array_name, cell_count, cell.{{ index }} as cell_index, cell.units as cell_value
            from (
                select moment_id, {{ length }} as cell_count, {{ unlinked.unnest_array(column) }} as cell
                from {{ legacy }} where period in ('enrolment', 'window')
            ) as cells
            where cell.{{ index }} between 0 and cell_count - 1 {{ "union all" if not loop.last }}
        {% endfor %}
    ){% endset %}
    select *
    from {{ legacy }} as counts
    left join
        (
            {{ unlinked.select_dense_arrays(cells, ["moment_id"], ["cluster_units", "deleted_cluster_units", "subset_units"]) }}
        ) as cell_arrays using (moment_id)
    left join
        (
            select moment_id, cell_value as unweighted_units
            from {{ cells }} as cells
            where array_name = 'unweighted_cells'
        ) as unweighted using (moment_id)
{% endmacro %}

{% macro select_migrated_records(context, legacy, moments) %}
    {% set schemas, rows, day = unlinked.get_record_schemas(), legacy.rows, ["moment_id", "batch_date"] %}
    {% set present = legacy.columns + ["cluster_units", "deleted_cluster_units", "subset_units", "unweighted_units"] %}
    {% set lookback_start = "case when " ~ unlinked.get_lookback() ~ " = 'window' then least(first_date, batch_date) else batch_date end" %}
    {% set sources = {
        "enrollment": ("(" ~ unlinked.select_legacy_unit_counts(rows) ~ ")", "kind = 'enrolment'", {
            "backdated_units": "turned_up", "deleted_units": "departed_units", "units_missing_history": "unseen", "other_through": "reserve",
        }),
        "window": ("(" ~ unlinked.select_legacy_unit_counts(rows) ~ ")", "period = 'window'", {}),
        "ledger": ("(" ~ unlinked.select_legacy_batches(context, rows, moments) ~ ")", "true", {
            "units_missing_history": "unseen", "event_names": "event_names", "has_few_contributors": "has_few_contributors",
            "events_withheld": "coalesce(unstored_events, 0) + events_withheld", "outcome_reads_from": lookback_start,
            "pre_reads_from": unlinked.convert_day_to_date(unlinked.convert_date_to_day(lookback_start) ~ " - coalesce(pre_days, 0)"),
            "incomplete_units": "coalesce(incomplete_units, case when " ~ unlinked.get_lookback() ~ " = 'day' then least(events_late, events_attributed - events_late) end)",
        }),
        "source": (rows, "kind = 'source'", {
            "occurred_days": unlinked.transform_array("occurred_counts", "cell", unlinked.convert_date_to_day("cell.occurred_on")),
            "occurred_counts": unlinked.transform_array("occurred_counts", "cell", "cell.events"),
        } if "occurred_counts" in present else {}),
        "acknowledgement": (rows, "kind = 'acknowledgement'", {}),
    } %}
    {% for kind, (source, condition, values) in sources.items() %}
        select
            {{ unlinked.select_records(kind, values, ["write_id"] + schemas[kind] | select("in", present) | list) }}
        from {{ source }} as legacy
        where {{ condition }}
        union all
    {% endfor %}

    {% set values = {
        "measured_from": "batch_date", "total": "coalesce(case when quantile_level is null then total else events end, 0)",
        "square_cells": "case when has_declared_sizes and segment_name = 'all' and quantile_level is null then clusters end",
        "pooled_deviation": "case when period = 'outcome' and day_clusters < clusters"
            ~ " then sqrt(arm_squares * units / arm_units * coalesce(quantile_level * (1 - quantile_level), 1)) else 0 end",
    } %}
    {% for name, value in {
        "events": "events", "contributors": "contributors", "later_contributors": "contributors",
        "absolute_total": "sqrt(contributors * arm_squares)", "unit_squares": "arm_squares", "batch_squares": "total * total",
        "batch_count": "sign(arm_squares) * case period when 'pre' then pre_period_days + 1 else 1 end", "event_total": "event_total", "event_deviations": "event_deviations",
    }.items() %}
        {% do values.update({name: "case when segment_name = 'all' then coalesce(" ~ value ~ ", 0) end"}) %}
    {% endfor %}
    {% set has_histograms = "histogram" in legacy.columns %}
    select
        {{ unlinked.select_records("moments", values, unlinked.get_moment_key() + day + unlinked.get_cell_arrays() | list + [
            "units", "clusters", "subsets", "weights", "quantile_level", "unit_limit",
        ] + (unlinked.get_bucket_arrays().values() | list if has_histograms else [])) }}
    from {{ moments }} as moments
    left join
        (
            {{ unlinked.select_dense_arrays("(" ~ unlinked.select_legacy_day_cells(rows, moments) ~ ")", day, unlinked.get_cell_arrays()) }}
        ) as cell_arrays using (moment_id, batch_date)
    {% if has_histograms %}
        left join
            (
                {{ unlinked.select_bucket_arrays("(" ~ unlinked.select_legacy_buckets(rows, moments) ~ ")", day) }}
            ) as histograms using (moment_id, batch_date)
    {% endif %}
    where is_stored
{% endmacro %}

{# The ledger, with what format 3 adds to it. #}
{% macro select_legacy_batches(context, legacy, moments) %}
    {% set names = unlinked.split_string("concat_ws('|', prior_funnel_steps, event_name)", "|") %}
    with
        declared as (
            {{ unlinked.select_event_name_lists("(" ~ unlinked.select_metric_event_names(context.metrics) ~ ")") }}
        ),

        days as (
            select
                experiment_id,
                metric,
                batch_date,
                {{ unlinked.has_few_contributors() }} as has_few_contributors,
                sum(case when not is_stored then events end) as unstored_events
            from {{ moments }}
            where segment_name = 'all' and period = 'outcome'
            group by experiment_id, metric, batch_date
        ),

        experiments as (
            select
                experiment_id,
                min(starts_on) as first_date,
                case when bool_or(period like '%pre') then max(pre_period_days) end as pre_days
            from {{ legacy }}
            group by experiment_id
        )

    select
        ledger.*,
        coalesce(event_names, {{ names }}) as event_names,
        has_few_contributors,
        unstored_events,
        first_date,
        pre_days
    from {{ legacy }} as ledger
    left join declared using (experiment_id, metric)
    left join days using (experiment_id, metric, batch_date)
    left join experiments using (experiment_id)
    where kind = 'ledger'
{% endmacro %}
