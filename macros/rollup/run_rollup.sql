{#
    The executor of the daily roll-up (docs/design.md). It plans the pending batches, rolls them for one
    group of experiments at a time, and reports. Each group is stored in one statement.
#}
{% macro run_rollup(store) %}
    {% set context = unlinked.create_context(store) %}
    {% set plan = unlinked.revise_definitions(context, unlinked.plan_rollup(context)) %}
    {% set outcome = unlinked.execute_plan(context, plan) %}
    {% do unlinked.record_definitions(context) %}
    {% do unlinked.write_report(context, plan, outcome) %}
    {% do unlinked.release_all() %}
    {{ return(outcome.day_count ~ (" day" if outcome.day_count == 1 else " days") ~ " rolled") }}
{% endmacro %}

{# Compares the inputs with the store, and writes nothing durable. `request` is an operator's restatement. #}
{% macro plan_rollup(context, request=none) %}
    {% set specs = unlinked.fetch_specs(context, context.metrics) %}
    {% set segment_names = unlinked.fetch_segment_names(context) %}
    {% set purge_log = unlinked.select_purge_log(context) %}
    {% do unlinked.cache_assignments(context, segment_names) %}
    {% set steps = unlinked.build_source_steps(context, specs, segment_names, purge_log) %}

    {% set bounds = unlinked.fetch_rows(unlinked.select_source_bounds(context, steps, purge_log))[0] %}
    {% set first_day = [[bounds.last_known_day + 1, bounds.recount_from, request.day if request else none] | reject("none") | min, 0] | max %}
    {% set count_through = [context.through_day, bounds.last_known_day] | max %}
    {% do unlinked.cache_events(context, specs, first_day, count_through) %}
    {% set scan = unlinked.scan_source(context, steps, bounds, first_day, count_through) %}
    {% set write_id = unlinked.get_next_write_id([context.last_write_id, bounds.last_purge_id] | max) %}
    {% set bounds = dict(
        bounds, count_from=scan.first_day, count_through=count_through, write_id=write_id,
        accepted_day=request.day if request and request.accepts_loss else none,
    ) %}
    {% set spec_errors = specs.values() | selectattr("error") | list %}
    {{ return(dict(
        unlinked.build_planning_steps(context, dict(steps, source_groups=scan.groups, day_counts=scan.day_counts), bounds, spec_errors, request),
        specs=specs, segment_names=segment_names, write_id=write_id, text_bounds=scan.text_bounds,
    )) }}
{% endmacro %}

{# Stores the source's counts and every runnable batch. Returns the tables of errors, and how many days were rolled. #}
{% macro execute_plan(context, unbudgeted_plan) %}
    {% set plan = dict(unbudgeted_plan, budgets=unlinked.enforce_budgets(context, unbudgeted_plan)) %}
    {% do unlinked.store_partitions(context, plan) %}
    {% do plan.update(anomalies=unlinked.build_step(context, "anomalies", unlinked.select_source_anomalies(context, plan))) %}
    {% set errors, rolled_days = [plan.errors], [] %}
    {% if unlinked.fetch_rows(
        "select 1 as n from " ~ plan.pending_batches ~ " union all select 1 from " ~ plan.experiments ~ " where has_changed_assignments and not is_closed limit 1"
    ) %}
        {% set grouping = unlinked.build_grouping_steps(context, plan) %}
        {% for group in unlinked.fetch_groups(context, plan, grouping) %}
            {% set outcome = unlinked.roll_group(context, plan, grouping, group) %}
            {% do errors.append(outcome.errors) %} {% do rolled_days.extend(outcome.days) %}
        {% endfor %}
    {% endif %}
    {% do unlinked.fold_pending_days(context.store) %}
    {{ return({"errors": "(select * from " ~ errors | join(" union all select * from ") ~ ")", "anomalies": plan.anomalies, "day_count": rolled_days | unique | list | length}) }}
{% endmacro %}

{# Divides the budget, and adds noise to the open experiments whose share has fallen. Returns the table of budgets. #}
{% macro enforce_budgets(context, plan) %}
    {% set is_open = "experiment_id not in (select experiment_id from " ~ plan.experiments ~ " where is_closed and is_stored)" %}
    {% set budgets = unlinked.build_budgets(context, unlinked.select_planned_spans(context, plan), plan.assignment_days, is_open) %}
    {% set lowered = "(" ~ unlinked.select_lowered_budgets(context.store, budgets, is_open) ~ ")" %}
    {% if unlinked.count_rows(lowered) %}
        {% do unlinked.update_store(context, "(" ~ unlinked.select_empty_store() ~ ")", lowered, plan.write_id) %}
    {% endif %}
    {{ return(budgets) }}
{% endmacro %}

{% macro roll_group(context, plan, grouping, planned_group) %}
    {% set group_steps = unlinked.build_group_steps(context, plan, grouping, planned_group) %}
    {% set group = unlinked.add_group_links(context, plan, planned_group, group_steps.experiments) if context.identities and planned_group.days else planned_group %}
    {% set summed = unlinked.sum_group(context, plan, group, group_steps) %}
    {% set steps, checks = summed.steps, [] %}
    {% if group.is_reconciling %}
        {% set steps = dict(steps, reconciled=unlinked.build_step(context, "reconciled", unlinked.select_reconciled_cells(context, steps))) %}
        {% do checks.append(unlinked.select_assignment_changes(context, steps.experiments, steps.populations, steps.reconciled)) %}
    {% endif %}
    {% if group.days %}
        {% set steps = unlinked.build_record_steps(context, plan, group, steps, summed.part_counts) %}
        {% do checks.append(unlinked.select_value_errors(steps.moments, steps.batches)) %}
        {% do checks.append(unlinked.find_quality_errors(context, plan, steps.records)) %}
    {% endif %}
    {% set errors = unlinked.build_step(context, "group_errors_" ~ group.group_index, "(" ~ checks | join(") union all (") ~ ")") %}
    {{ return({"errors": errors, "days": unlinked.store_group(context, plan, group, steps, errors) if group.days else []}) }}
{% endmacro %}

{# Sums a group's units and events, one hash partition at a time. Segments need all partitions' counts first. #}
{% macro sum_group(context, plan, group, group_steps) %}
    {% set steps, part_counts = dict(group_steps), {} %}
    {% for index in range(group.partition_count) if group.segment_names %}
        {% set partition = dict(group, partition_index=index) %}
        {% do steps.update(units=unlinked.build_units(context, plan, partition, steps)) %}
        {% do steps.update(value_counts=unlinked.build_value_counts(context, partition, steps)) %}
    {% endfor %}
    {% do steps.update(unlinked.build_population_steps(context, group, steps)) %}
    {% set weight_tables = group.has_subsets and unlinked.fetch_rows(
        "select distinct weight_table, key_fingerprint, weights, subsets, buckets from " ~ steps.populations ~ " where subsets is not null"
    ) %}
    {% set group = dict(group, has_subsets=true if weight_tables else false) %}
    {% if weight_tables %}
        {% do steps.update(unit_weights=unlinked.build_step(context, "unit_weights", unlinked.select_unit_weights(context.key_ring, weight_tables), true)) %}
    {% endif %}

    {% for index in range(group.partition_count) %}
        {% set partition = dict(group, partition_index=index) %}
        {% if group.partition_count > 1 or not group.segment_names %}
            {% do steps.update(units=unlinked.build_units(context, plan, partition, steps)) %}
        {% endif %}
        {% do steps.update(unlinked.build_enrollment_steps(context, partition, steps, unlinked.needs_hashing(context, partition))) %}
        {% set arrivals = unlinked.fetch_rows(unlinked.select_arrival_summary(context, steps.units)) %}
        {% set id_count = unlinked.count_rows(steps.digests) if group.experiment_count > 1 and not group.enrolled_aliases else none %}
        {% for date_range in unlinked.split_date_ranges(context, group, group.days, arrivals) %}
            {% for pass in unlinked.plan_passes(group, group.specs, date_range, arrivals, id_count) %}
                {% for name, table in unlinked.build_pass_steps(context, partition, steps, pass, part_counts).items() %}
                    {% do steps.update({name: table}) %} {% do part_counts.update({name: part_counts.get(name, 0) + 1}) %}
                {% endfor %}
            {% endfor %}
        {% endfor %}
        {% do unlinked.release_steps(context, [steps.unit_buckets, steps.digests, steps.units] | select | list) %}
    {% endfor %}
    {{ return({"steps": steps, "part_counts": part_counts}) }}
{% endmacro %}

{# Stores the records that no error blocks, in place of any that they restate. Returns their days. #}
{% macro store_group(context, plan, group, steps, errors) %}
    {% set records = unlinked.build_step(context, "unblocked_records", unlinked.select_unblocked_records(steps.records, errors, steps), part_index=0) %}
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

{# Replaces the run's report and retention status, from what is still pending. #}
{% macro write_report(context, plan, outcome) %}
    {% set remaining = dict(plan, errors=outcome.errors, anomalies=outcome.anomalies) %}
    {% if outcome.day_count %}
        {% do remaining.update(pending_batches=unlinked.build_step(context, "remaining_batches", unlinked.select_remaining_batches(plan, context.store))) %}
    {% endif %}
    {% do remaining.update(errors=unlinked.build_step(
        context, "errors", "select * from " ~ outcome.errors ~ " as errors union all " ~ unlinked.select_notices(context, remaining, context.store)
        ~ " union all " ~ unlinked.select_quality_notices(context, remaining, context.store)
    )) %}
    {% do unlinked.expire_source_profiles(context, remaining) %}
    {% call unlinked.run_in_transaction() %}
        {% do unlinked.create_table(unlinked.get_suffixed_relation(context.store, "report"), unlinked.select_report(remaining.errors)) %}
        {% do unlinked.write_retention_table(context, remaining) %}
    {% endcall %}
{% endmacro %}
