{# Rolls one group of experiments. Returns its table of errors, and the days that it stored. #}
{% macro roll_group(context, plan, group) %}
    {% set add, checks = unlinked.add_step, [] %}
    {% set is_own = " where group_index = " ~ group.group_index ~ ")" %}
    {% set steps = {
        "experiments": "(select * from " ~ plan.experiment_groups ~ is_own,
        "batches": "(select * from " ~ plan.batches ~ is_own,
        "days": "(select * from " ~ plan.group_days ~ is_own,
        "budgets": plan.budgets,
        "reconciled": "(select 0 as population, 0 as cluster, 0 as backdated_units, 0 as deleted_units where false)",
    } %}
    {% if context.identities and group.has_batches %}
        {% do unlinked.add_group_links(context, plan, group, steps) %}
    {% endif %}
    {% do unlinked.add_population_steps(context, plan, group, steps) %}
    {% for index in range(group.partition_count) %}
        {% do unlinked.sum_hash_partition(context, plan, dict(group, partition_index=index), steps) %}
    {% endfor %}
    {% if group.is_reconciling %}
        {% do add(context, steps, "reconciled", unlinked.select_reconciled_cells(context, steps)) %}
        {% do checks.append(unlinked.select_assignment_changes(context, steps)) %}
    {% endif %}
    {% if group.has_batches %}
        {% do unlinked.add_record_steps(context, plan, group, steps) %}
        {% do checks.append(unlinked.select_value_errors(steps)) %}
        {% do checks.append(unlinked.find_quality_errors(context, plan, steps.records)) %}
    {% endif %}
    {% set errors = unlinked.build_step(context, "errors_" ~ group.group_index, unlinked.union_queries(checks)) %}
    {% set days = unlinked.store_group(context, plan, group, steps, errors) if group.has_batches else [] %}
    {{ return({"errors": errors, "days": days}) }}
{% endmacro %}

{# Decides the group's populations. Which segment values open depends on all hash partitions' units. #}
{% macro add_population_steps(context, plan, group, steps) %}
    {% set add = unlinked.add_step %}
    {% do add(context, steps, "arms", unlinked.select_arms(context, steps.experiments, plan.phases)) %}
    {% do add(context, steps, "segmentations", unlinked.select_segmentations(context, group, steps.experiments), "sensitive") %}
    {% do add(context, steps, "stored_populations", unlinked.select_stored_populations(context, steps)) %}
    {% if group.segment_names %}
        {% for index in range(group.partition_count) %}
            {% do add(context, steps, "units", unlinked.select_units(context, plan, group, steps.arms, index), "sensitive") %}
            {% do add(context, steps, "value_counts", unlinked.select_value_counts(group, steps), "parts") %}
        {% endfor %}
        {% do add(context, steps, "segment_start_days", unlinked.select_segment_start_days(context, steps)) %}
    {% endif %}
    {% do add(context, steps, "populations", unlinked.select_populations(group, steps)) %}
    {% set weight_tables = group.has_declared_sizes and unlinked.fetch_rows(
        "select distinct weight_table, key_fingerprint, weights, subsets, buckets from "
        ~ steps.populations ~ " where subsets is not null"
    ) %}
    {% if weight_tables %}
        {% do group.update(has_subsets=true) %}
        {% do add(context, steps, "unit_weights", unlinked.select_unit_weights(context.key_ring, weight_tables), "sensitive") %}
    {% endif %}
{% endmacro %}

{# Hashes and counts one hash partition's units, and sums their events. #}
{% macro sum_hash_partition(context, plan, group, steps) %}
    {% set add, needs_hashing = unlinked.add_step, unlinked.needs_hashing(context, group) %}
    {% if group.partition_count > 1 or not group.segment_names %}
        {% do add(context, steps, "units", unlinked.select_units(context, plan, group, steps.arms, group.partition_index), "sensitive") %}
    {% endif %}
    {% if group.segment_names or group.overlap > 1 %}
        {% do add(context, steps, "digests", unlinked.select_shared_digests(group, steps, needs_hashing), "sensitive") %}
    {% endif %}
    {% do add(context, steps, "unit_buckets", unlinked.select_unit_buckets(group, steps, needs_hashing), "sensitive") %}
    {% set entries = "(" ~ unlinked.select_entries(context, group, steps) ~ ")" %}
    {% if group.has_subsets %}
        {% set entries = unlinked.build_step(context, "entries", "select * from " ~ entries ~ " as entries", "sensitive") %}
        {% do add(context, steps, "unit_subsets", unlinked.select_subset_sums(
            entries, steps, ["population", "metric_index", "batch_day"], {"entered": "entered"}, "has_subsets and entered > 0"
        ), "parts") %}
    {% endif %}
    {% do add(context, steps, "unit_cells", unlinked.select_unit_cells(entries), "parts") %}
    {% if group.has_subsets %} {% do unlinked.release_temp_tables([entries]) %} {% endif %}
    {% do add(context, steps, "conflicts", unlinked.select_conflicts(steps.units), "parts") %}
    {% if group.links %}
        {% do add(context, steps, "link_delays", unlinked.select_link_delays(context, group, steps.units), "parts") %}
    {% endif %}

    {% do add(context, steps, "passes", unlinked.select_passes(context, group, steps)) %}
    {% for pass in unlinked.fetch_rows("select * from " ~ steps.passes ~ " order by first_day, spec_indexes") %}
        {% set indexes = pass.spec_indexes.split(",") | map("int") | list %}
        {% do pass.update(specs=group.specs | selectattr("spec_index", "in", indexes) | list) %}
        {% do unlinked.add_pass_steps(context, group, steps, pass) %}
    {% endfor %}
    {% do unlinked.release_temp_tables([steps.unit_buckets, steps.digests, steps.units] | select | list) %}
{% endmacro %}

{# Adds one pass's sums to those of earlier passes. #}
{% macro add_pass_steps(context, group, steps, pass) %}
    {% set add, measures = unlinked.add_step, unlinked.list_measures(context, pass.specs) %}
    {% if pass.specs[0].aggregate == "histogram" %}
        {% set scans = unlinked.list_pass_scans(context, group, pass, measures) %}
        {% set events = unlinked.select_pass_events(context, group, steps, pass, measures, scans) %}
        {% set counts = unlinked.select_bucket_counts(context, pass, measures[0], events, steps.unit_buckets) %}
        {{ return(add(context, steps, "bucket_counts", counts, "parts")) }}
    {% endif %}
    {% set pivots = unlinked.build_step(context, "pivots", unlinked.select_pivots(context, group, pass, measures), "sensitive")
        if measures | selectattr("value") | list else "(select 1 as pivot_row)" %}
    {% set sums = unlinked.define_event_sums(context, pass, measures) %}
    {% set unit_days = unlinked.select_unit_days(context, group, steps, pass, measures, sums, pivots) %}
    {% set contributions = unlinked.define_contributions(pass, measures, sums, unit_days) %}
    {% set bucketed = "(" ~ unlinked.select_bucketed_contributions(contributions.query, steps.unit_buckets) ~ ")" %}
    {% if group.has_subsets %}
        {% set bucketed = unlinked.build_step(context, "contributions", "select * from " ~ bucketed ~ " as bucketed", "sensitive") %}
        {% do add(context, steps, "subset_totals", unlinked.select_subset_totals(bucketed, contributions.outputs, steps), "parts") %}
    {% endif %}
    {% do add(context, steps, "cells", unlinked.select_cluster_sums(bucketed, contributions.outputs, pivots), "parts") %}
    {% if group.has_subsets %} {% do unlinked.release_temp_tables([bucketed]) %} {% endif %}
{% endmacro %}

{# The records of the group's new days, with exact sums. `update_store` adds the noise. #}
{% macro add_record_steps(context, plan, group, steps) %}
    {% set add = unlinked.add_step %}
    {% if steps.bucket_counts %}
        {% do add(context, steps, "cells", unlinked.select_quantile_cells(steps), "parts") %}
    {% endif %}
    {% do add(context, steps, "population_days", unlinked.select_population_days(context, steps)) %}
    {% do add(context, steps, "unit_cell_arrays", unlinked.select_unit_cell_arrays(context, steps)) %}
    {% set counts = unlinked.select_moment_counts(steps) %}
    {% do add(context, steps, "moments", unlinked.select_moment_sizes(context, steps, counts), "parts") %}
    {% if steps.bucket_counts %}
        {% do add(context, steps, "buckets", unlinked.select_day_buckets(context, steps), "parts") %}
    {% endif %}
    {% set records = [
        unlinked.select_enrollment_records(group, steps, plan.assignment_days),
        unlinked.select_ledger_records(plan, group, steps),
        unlinked.select_moment_records(steps),
        unlinked.select_window_records(steps) if group.has_windows,
    ] %}
    {% do add(context, steps, "records", unlinked.union_queries(records), "parts") %}
{% endmacro %}

{# Stores the records that no error blocks, in place of any that they restate. Returns their days. #}
{% macro store_group(context, plan, group, steps, errors) %}
    {% set records = unlinked.build_step(context, "unblocked_records", unlinked.select_unblocked_records(steps.records, errors, steps), "parts") %}
    {% set days = unlinked.fetch_rows(
        "select " ~ unlinked.cast_text("batch_date") ~ " as day, max(source_rows) as row_count, count(distinct experiment_id) as experiment_count from "
        ~ records ~ " where kind = 'ledger' group by batch_date order by batch_date"
    ) %}
    {% if days %}
        {% set budgets %}(
            select budgets.*
            from {{ plan.budgets }} as budgets
            semi join {{ records }} as records on {{ unlinked.match_columns("budgets", "records", ["experiment_id", "metric"]) }}
        ){% endset %}
        {% do unlinked.update_store(context, records, budgets, unlinked.get_next_write_id(plan.write_id + group.group_index)) %}
    {% endif %}
    {% for day in days %}
        {% do unlinked.log_info(
            "rolled " ~ day.day ~ " (" ~ day.row_count ~ " events, " ~ day.experiment_count ~ (" experiment)" if day.experiment_count == 1 else " experiments)")
        ) %}
    {% endfor %}
    {{ return(days | map(attribute="day") | list) }}
{% endmacro %}
