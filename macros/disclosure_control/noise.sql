{#
    Gaussian noise on everything but a whole arm's sums (docs/privacy.md). A contribution of s to a cell whose
    noise has variance v costs s^2 / 2v of the zCDP budget, and costs add up.
#}
{# 256 random bits for one write. They come from neither the key nor a setting, and are never stored or logged. #}
{% macro build_noise_secret() %}
    {% do adapter.dispatch("create_noise_secret", "unlinked")("unlinked__noise_secret") %}
    {{ return("unlinked__noise_secret") }}
{% endmacro %}

{# `rows` with a standard normal `noise` for each distinct `key`, by the Box-Muller transform of a keyed digest. #}
{% macro select_with_noise(rows, key, secret) %}
    {% set digest = unlinked.sha256("concat_ws(',', secret, " ~ key | join(", ") ~ ")") %}
    {% set first, second = unlinked.get_leading_words("noise_digest") %}
    select
        *,
        sqrt(-2 * ln(({{ first }} + 1) / {{ 2 ** 60 }}e0))
        * cos(2 * pi() * {{ second }} / {{ 2 ** 60 }}e0) as noise
    from
        (
            select keyed.*, {{ digest }} as noise_digest
            from {{ rows }} as keyed
            cross join {{ secret }}
        ) as digests
{% endmacro %}

{# A bound on the sum of a unit's squared subset weights. Under one unit in a million exceeds Poisson's. #}
{% macro get_weight_squares_bound() -%}
    case weights when 'poisson' then 2 * subsets + 6 * sqrt(11 * subsets) + 49 else subsets end
{%- endmacro %}

{#
    The variances that each of `moments` needs, and the `rho` that it then spends. Whole arms get half of
    their metric's budget, the segment columns share the rest, and a moment divides its share equally
    among the kinds of cell that one event moves. No variance ever falls.
#}
{% macro select_calibrated_moments(moments) %}
    with
        arms as (
            select
                *,
                dense_rank() over (
                    partition by experiment_id, metric order by segment_name
                ) as column_rank
                {% for name in ["units", "contributors", "later_contributors", "absolute_total", "unit_squares"] %}
                    ,
                    sum(case when segment_name = 'all' then 1e0 * {{ name }} end) over series
                    as arm_{{ name }}
                {% endfor %}
            from ({{ moments }}) as moments
            window series as (partition by experiment_id, metric, period)
        ),

        shared as (
            select
                *,
                -- The limit keeps one early outlier from raising the noise for good.
                coalesce(
                    least(
                        sqrt(arm_unit_squares / nullif(arm_contributors, 0)),
                        1.7 * arm_absolute_total / nullif(arm_contributors, 0)
                    ),
                    0
                ) as batch_amount,
                1 + coalesce(
                    arm_later_contributors / nullif(arm_units, 0), 0
                ) as batches_per_contributor,
                greatest(
                    max(column_rank) over (partition by experiment_id, metric) - 1, 1
                ) as column_count,
                -- Clusters, and for a segment its total and any histogram.
                case
                    when segment_name = 'all' then 1 when quantile_level is null then 2 else 3
                end as unweighted_kinds
            from arms
        ),

        required as (
            select
                *,
                power(least(batch_amount * batches_per_contributor, unit_limit), 2)
                / 2 as half_squared_scale,
                metric_rho
                / 2
                / case segment_name when 'all' then 1 else column_count end as moment_rho,
                if(square_cells > 0, power(least(batch_amount, 1e40), 2), 0) as square_factor,
                if(subsets > 0, {{ unlinked.get_weight_squares_bound() }}, 0) as subset_factor,
                half_squared_scale
                / moment_rho
                * (
                    unweighted_kinds + sign(square_factor) + sign(subset_factor)
                ) as required_variance
            from shared
        )

    select
        *,
        greatest(stored_noise_variance, required_variance) as noise_variance,
        greatest(
            stored_square_noise_variance, required_variance * square_factor
        ) as square_noise_variance,
        greatest(
            stored_subset_noise_variance, required_variance * subset_factor
        ) as subset_noise_variance,
        coalesce(half_squared_scale / nullif(noise_variance, 0) * unweighted_kinds, 0)
        + coalesce(half_squared_scale / nullif(square_noise_variance, 0) * square_factor, 0)
        + coalesce(half_squared_scale / nullif(subset_noise_variance, 0) * subset_factor, 0) as rho
    from required
{% endmacro %}

{# The calibrated moments with their cells. Each gets the noise that it lacks. #}
{% macro select_noisy_moments(steps) %}
    {% set arrays = unlinked.get_cell_arrays() %}
    {% set cells %}(
        select moment_id,
            array_name,
            cell_index,
            cell_value + noise * sqrt(
                case array_name
                    {% for name, array in arrays.items() %} when '{{ name }}' then {{ array.variance }} - stored_{{ array.variance }} {% endfor %}
                end
            ) as cell_value
        from ({{ unlinked.select_with_noise("(" ~ unlinked.select_running_cells(steps) ~ ")", ["moment_id", "array_name", "cell_index"], steps.secret) }}) as cells
        inner join {{ steps.calibrated }} using (moment_id)
    ){% endset %}
    select
        *,
        case
            when segment_name = 'all'
            then total
            else total + noise * sqrt(noise_variance - stored_noise_variance)
        end as noisy_total
    from
        ({{ unlinked.select_with_noise(steps.calibrated, ["moment_id"], steps.secret) }}) as moments
    left join
        ({{ unlinked.select_cell_arrays(cells, ["moment_id"], arrays) }}) as cell_arrays using (
            moment_id
        )
    left join
        (
            {{ unlinked.select_bucket_arrays("(" ~ unlinked.select_noisy_buckets(steps) ~ ")", ["moment_id"]) }}
        ) as histograms using (moment_id)
{% endmacro %}

{# A segment's histogram has every bucket of its arm's, with a noisy count and no sums of values. #}
{% macro select_noisy_buckets(steps) %}
    {% set edges = ["lower_edge", "upper_edge"] %}
    {% set buckets %}(
        with buckets as ({{ unlinked.select_running_buckets(steps) }})
        select
            moments.moment_id,
            arm_buckets.lower_edge,
            arm_buckets.upper_edge,
            coalesce(own.events, 0) as events,
            coalesce(own.total, 0) as total,
            coalesce(own.squares, 0) as squares,
            case
                when moments.segment_name = 'all' then 0
                when own.is_stored then moments.noise_variance - moments.stored_noise_variance
                else moments.noise_variance
            end as added_variance
        from buckets as arm_buckets
        inner join {{ steps.calibrated }} as arms on arm_buckets.moment_id = arms.moment_id and arms.segment_name = 'all'
        inner join {{ steps.calibrated }} as moments
            on {{ unlinked.match_columns("arms", "moments", ["experiment_id", "metric", "period", "variant", "phase"]) }}
        left join buckets as own on moments.moment_id = own.moment_id and {{ unlinked.match_columns("arm_buckets", "own", edges) }}
        where arm_buckets.events > 0
    ){% endset %}
    select
        moment_id,
        lower_edge,
        upper_edge,
        events + noise * sqrt(added_variance) as events,
        total,
        squares
    from ({{ unlinked.select_with_noise(buckets, ["moment_id"] + edges, steps.secret) }}) as buckets
{% endmacro %}
