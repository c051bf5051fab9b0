{#
    The steps of each stage, in order (docs/design.md). A stage builds its steps with `build_step` and returns
    their names. It fetches nothing, so the analysis `rollup_steps` can compile it without running it.
#}
{% macro build_source_steps(context, specs, segment_names, purge_log) %}
    {% set steps = {"content": unlinked.describe_content(context, specs)} %}
    {% do steps.update(assignment_days=unlinked.build_step(context, "assignment_days", unlinked.select_assignment_days(context, segment_names), true)) %}
    {% do steps.update(metric_event_names=unlinked.build_step(context, "metric_event_names", unlinked.select_metric_event_names(context.metrics))) %}
    {% do steps.update(stored_partitions=unlinked.build_step(context, "stored_partitions", unlinked.select_stored_partitions(context, purge_log))) %}
    {% do steps.update(possible_event_names=unlinked.build_step(context, "possible_event_names", unlinked.select_possible_event_names(context, steps))) %}
    {% do steps.update(known_names=unlinked.build_step(context, "known_names", unlinked.select_known_names(steps.possible_event_names, steps.stored_partitions))) %}
    {% if context.identities %}
        {% do steps.update(unlinked.build_link_steps(context)) %}
    {% endif %}
    {{ return(steps) }}
{% endmacro %}

{% macro build_planning_steps(context, source_steps, bounds, spec_errors, request) %}
    {% set steps = dict(source_steps) %}
    {% do steps.update(source_counts=unlinked.build_step(
        context, "source_counts", unlinked.select_source_counts(context, steps, bounds.count_from, bounds.count_through)
    )) %}
    {% set compared = unlinked.build_step(context, "compared_partitions", unlinked.select_source_partitions(context, steps, bounds)) %}
    {% do steps.update(partitions=unlinked.build_step(context, "partitions", unlinked.select_partitions_with_gaps(context, compared, bounds))) %}
    {% do steps.update(phases=unlinked.build_step(context, "phases", unlinked.select_changed_phases(context))) %}
    {% do steps.update(experiments=unlinked.build_step(
        context, "experiment_progress", unlinked.select_experiment_progress(context, steps, bounds.count_through)
    )) %}
    {% do steps.update(metrics=unlinked.build_step(context, "metric_progress", unlinked.select_metric_progress(context, steps))) %}
    {% do steps.update(restatements=unlinked.build_step(context, "restatements", unlinked.select_restatements(context, steps, request))) %}
    {% do steps.update(pending_batches=unlinked.build_step(context, "pending_batches", unlinked.select_pending_batches(context, steps))) %}
    {% do steps.update(errors=unlinked.build_step(context, "planning_errors", unlinked.select_planning_errors(context, steps, spec_errors))) %}
    {{ return(steps) }}
{% endmacro %}

{% macro build_grouping_steps(context, plan) %}
    {% set runnable = unlinked.build_step(context, "runnable_batches", unlinked.select_runnable_batches(context, plan)) %}
    {% set experiments = unlinked.build_step(context, "experiment_groups", unlinked.select_experiment_groups(context, plan, runnable)) %}
    {{ return({
        "experiments": experiments,
        "batches": unlinked.build_step(context, "batches", unlinked.select_group_batches(plan, experiments, runnable)),
    }) }}
{% endmacro %}

{# What a group needs before it reads any unit. #}
{% macro build_group_steps(context, plan, grouping, group) %}
    {% set steps = {"reconciled": "(select 0 as population, 0 as cluster, 0 as backdated_units, 0 as deleted_units where false)"} %}
    {% for name in ["experiments", "batches"] %}
        {% do steps.update({name: "(select * from " ~ grouping[name] ~ " where group_index = " ~ group.group_index ~ ")"}) %}
    {% endfor %}
    {% do steps.update(arms=unlinked.build_step(context, "arms", unlinked.select_arms(context, steps.experiments, plan.phases))) %}
    {% do steps.update(segmentations=unlinked.build_step(context, "segmentations", unlinked.select_segmentations(context, group, steps.experiments), true)) %}
    {% do steps.update(stored_populations=unlinked.build_step(
        context, "stored_populations", unlinked.select_stored_populations(context.store, steps.experiments)
    )) %}
    {{ return(steps) }}
{% endmacro %}

{% macro build_units(context, plan, group, steps) %}
    {{ return(unlinked.build_step(context, "units", unlinked.select_units(context, group, plan.assignment_days, steps.arms, group.partition_index), true)) }}
{% endmacro %}

{# One hash partition's share of what decides the segments. #}
{% macro build_value_counts(context, group, steps) %}
    {{ return(unlinked.build_step(
        context, "value_counts", unlinked.select_value_counts(group, steps.units, steps.segmentations), part_index=group.partition_index
    )) }}
{% endmacro %}

{% macro build_population_steps(context, group, group_steps) %}
    {% set steps = dict(group_steps) %}
    {% if group.segment_names %}
        {% do steps.update(segment_start_days=unlinked.build_step(context, "segment_start_days", unlinked.select_segment_start_days(context, steps))) %}
    {% endif %}
    {% do steps.update(populations=unlinked.build_step(context, "populations", unlinked.select_populations(group, steps))) %}
    {{ return(steps) }}
{% endmacro %}

{# Hashes one partition's units, and counts them. `needs_hashing` says which units this run needs. #}
{% macro build_enrollment_steps(context, group, unit_steps, needs_hashing) %}
    {% set steps, part_index = dict(unit_steps), group.partition_index %}
    {% if group.experiment_count > 1 or group.segment_names %}
        {% do steps.update(digests=unlinked.build_step(
            context, "digests", unlinked.select_shared_digests(group, steps.units, steps.segmentations, needs_hashing), true
        )) %}
    {% endif %}
    {% do steps.update(unit_buckets=unlinked.build_step(context, "unit_buckets", unlinked.select_unit_buckets(group, steps, needs_hashing), true)) %}
    {% set entries = "(" ~ unlinked.select_entries(context, group, steps) ~ ")" %}
    {% if group.has_subsets %}
        {% set entries = unlinked.build_step(context, "entries", "select * from " ~ entries ~ " as entries", true) %}
        {% do steps.update(unit_subsets=unlinked.build_step(context, "unit_subsets", unlinked.select_subset_sums(
            entries, steps.populations, steps.unit_weights, ["population", "metric_index", "batch_day"], {"entered": "entered"}, "has_subsets and entered > 0"
        ), part_index=part_index)) %}
    {% endif %}
    {% do steps.update(unit_cells=unlinked.build_step(context, "unit_cells", unlinked.select_unit_cells(entries), part_index=part_index)) %}
    {% do unlinked.release_steps(context, [entries] if group.has_subsets else []) %}
    {% do steps.update(conflicts=unlinked.build_step(context, "conflicts", unlinked.select_conflicts(steps.units), part_index=part_index)) %}
    {% if group.links %}
        {% do steps.update(link_delays=unlinked.build_step(context, "link_delays", unlinked.select_link_delays(context, group, steps.units), part_index=part_index)) %}
    {% endif %}
    {{ return(steps) }}
{% endmacro %}

{# Adds one pass's sums to those of earlier passes. `part_counts` has how many parts each of those tables holds. #}
{% macro build_pass_steps(context, group, steps, pass, part_counts) %}
    {% set measures = unlinked.list_measures(context, pass.specs) %}
    {% if pass.specs[0].aggregate == "histogram" %}
        {% set events = unlinked.select_pass_events(context, group, steps, pass, measures, unlinked.list_pass_scans(context, group, pass, measures)) %}
        {{ return({"bucket_counts": unlinked.build_step(
            context, "bucket_counts", unlinked.select_bucket_counts(context, pass, measures[0], events, steps.unit_buckets),
            part_index=part_counts.get("bucket_counts", 0),
        )}) }}
    {% endif %}

    {% set suffix = "_" ~ part_counts.get("cells", 0) %}
    {% set pivots = unlinked.build_step(context, "pivots" ~ suffix, unlinked.select_pivots(context, group, pass, measures), true)
        if measures | selectattr("value") | list else "(select 1 as pivot_row)" %}
    {% set sums = unlinked.define_event_sums(context, pass, measures) %}
    {% set contributions = unlinked.define_contributions(pass, measures, sums, unlinked.select_unit_days(context, group, steps, pass, measures, sums, pivots)) %}
    {% set bucketed = "(" ~ unlinked.select_bucketed_contributions(contributions.query, steps.unit_buckets) ~ ")" %}
    {% set built = {} %}
    {% if group.has_subsets %}
        {% set bucketed = unlinked.build_step(context, "contributions" ~ suffix, "select * from " ~ bucketed ~ " as bucketed", true) %}
        {% do built.update(subset_totals=unlinked.build_step(
            context, "subset_totals", unlinked.select_subset_totals(bucketed, contributions.outputs, steps), part_index=part_counts.get("subset_totals", 0)
        )) %}
    {% endif %}
    {% do built.update(cells=unlinked.build_step(
        context, "cells", unlinked.select_cluster_sums(bucketed, contributions.outputs, pivots), part_index=part_counts.get("cells", 0)
    )) %}
    {% do unlinked.release_steps(context, [bucketed] if group.has_subsets else []) %}
    {{ return(built) }}
{% endmacro %}

{# The records of the group's new days, with exact sums. `update_store` adds them to the noisy running sums. #}
{% macro build_record_steps(context, plan, group, summed_steps, part_counts) %}
    {% set steps = dict(summed_steps, budgets=plan.budgets) %}
    {% if steps.bucket_counts %}
        {% do steps.update(cells=unlinked.build_step(context, "cells", unlinked.select_quantile_cells(steps), part_index=part_counts.get("cells", 0))) %}
    {% endif %}
    {% do steps.update(population_days=unlinked.build_step(context, "population_days", unlinked.select_population_days(context, steps))) %}
    {% do steps.update(unit_cell_arrays=unlinked.build_step(context, "unit_cell_arrays", unlinked.select_unit_cell_arrays(context, steps))) %}
    {% do steps.update(moments=unlinked.build_step(
        context, "moments", unlinked.select_moment_sizes(context, steps, unlinked.select_moment_counts(group, steps)), part_index=0
    )) %}
    {% if steps.bucket_counts %}
        {% do steps.update(buckets=unlinked.build_step(context, "buckets", unlinked.select_day_buckets(context, steps), part_index=0)) %}
    {% endif %}
    {% set selects = [
        unlinked.select_enrollment_records(group, steps, plan.assignment_days),
        unlinked.select_ledger_records(plan, group, steps),
        unlinked.select_moment_records(steps),
    ] + ([unlinked.select_window_records(steps)] if group.has_windows else []) %}
    {% do steps.update(records=unlinked.build_step(context, "new_records", selects | join(" union all "), part_index=0)) %}
    {{ return(steps) }}
{% endmacro %}
