{# The steps of a run for the last finished day, in one group and hash partition, as {name, query}. Nothing is built. #}
{% macro compile_rollup_steps(store) %}
    {% set context = dict(
        unlinked.read_context_settings(store), key_ring="unlinked__keys", checksum_salt="0", key_fingerprints=["<fingerprint>"], memory_bytes=none, compiled_steps=[]
    ) %}
    {% if not execute or not load_relation(context.metrics) or not load_relation(context.events) %}
        {{ return([]) }}
    {% endif %}
    {% set day = context.through_day %}
    {% set segment_names = unlinked.fetch_segment_names(context) %}
    {% set specs = [] %}
    {% for spec in unlinked.fetch_specs(context, context.metrics).values() if not spec.error %}
        {% do specs.append(dict(spec, spec_index=loop.index, first_batch_day=day, last_batch_day=day, available_from=none, experiment_count=1)) %}
    {% endfor %}

    {% set purge_log = unlinked.select_purge_log(dict(context, event_tables=[])) %}
    {% set bounds = {"count_from": day, "count_through": day, "high_watermark": day - 1, "first_batch_day": 0, "accepted_day": none, "write_id": 0} %}
    {% set source_steps = unlinked.build_source_steps(context, dict(zip(specs | map(attribute="metric_spec_id"), specs)), segment_names, purge_log) %}
    {% do source_steps.update(source_groups="(" ~ unlinked.select_source_groups(context, source_steps.content, day, day) ~ ")") %}
    {% set plan = unlinked.build_planning_steps(context, source_steps, bounds, [], none) %}
    {% set group = dict(
        unlinked.describe_specs(specs),
        group_index=1, partition_count=1, partition_index=0, experiment_count=1, unit_id_column="unit_id", pre_period_days=14,
        segment_names=segment_names, late_partitions=[], daily_names=[], text_bounds={},
    ) %}
    {% set steps, part_counts = unlinked.build_group_steps(context, plan, unlinked.build_grouping_steps(context, plan), group), {} %}
    {% do steps.update(units=unlinked.build_units(context, plan, group, steps)) %}
    {% if segment_names %}
        {% do steps.update(value_counts=unlinked.build_value_counts(context, group, steps)) %}
    {% endif %}
    {% do steps.update(unlinked.build_enrollment_steps(context, group, unlinked.build_population_steps(context, group, steps), "true")) %}
    {% set date_range = {"first_day": day, "last_day": day, "has_late_rows": true, "first_occurred_day": day - 1} %}
    {% for pass in unlinked.plan_passes(group, specs, date_range, [{"arrival_day": day, "start_day": day, "pre_day": day - 14}]) %}
        {% do steps.update(unlinked.build_pass_steps(context, group, steps, pass, part_counts)) %}
    {% endfor %}
    {% set budgets = unlinked.build_budgets(context, unlinked.select_planned_spans(context, plan), plan.assignment_days, "true") %}
    {% set records = unlinked.build_record_steps(context, dict(plan, budgets=budgets), group, steps, part_counts).records %}
    {% do unlinked.build_update_steps(context, {"stored": store, "pending": unlinked.get_pending_table(store), "records": records, "budgets": budgets}) %}
    {{ return(context.compiled_steps) }}
{% endmacro %}
