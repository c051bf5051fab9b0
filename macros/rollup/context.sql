{#
    What every step may read, fixed for the run. `definitions` replaces the staging models, for
    operations. Nothing is planned or stored here, apart from a repair or migration of the store.
#}
{% macro create_context(store, definitions=none) %}
    {% do unlinked.validate_profile() %}
    {% for seed, file in unlinked.get_input_seeds("assignments") + unlinked.get_input_seeds("events") + unlinked.get_input_seeds("identities") %}
        {% do unlinked.validate_seed_load(seed, file) %}
    {% endfor %}
    {% do unlinked.validate_unsampled_inputs() %}
    {% set settings = unlinked.read_context_settings(store, definitions) %}
    {% do unlinked.validate_column_types(settings) %}
    {% do unlinked.commit_transaction() %}
    {% set keys = unlinked.create_sensitive_temp_table("keys", unlinked.select_keys()) %}
    {% set key_fingerprints = unlinked.validate_keys(keys) %}
    {% do unlinked.open_store(store) %}
    {% set context = dict(settings, memory_bytes=unlinked.get_memory_limit()) %}
    {{ return(dict(
        context,
        event_tables=unlinked.list_scanned_tables(settings.events),
        postgres=unlinked.describe_postgres_inputs(settings),
        key_ring=keys,
        checksum_salt=unlinked.declare_checksum_salt(keys),
        key_fingerprints=key_fingerprints,
        last_write_id=unlinked.migrate_store(context),
    )) }}
{% endmacro %}

{# The part of the context that needs no key and no store. #}
{% macro read_context_settings(store, definitions=none) %}
    {% set has_size = unlinked.get_setting("rows_at_a_time") is not none %}
    {% set settings = dict(
        definitions or {
            "experiments": ref("unlinked", "unlinked_experiments"),
            "variants": ref("unlinked", "unlinked_variants"),
            "metrics": ref("unlinked", "unlinked_metrics"),
        },
        store=store,
        assignments=unlinked.get_input("assignments"),
        events=unlinked.get_input("events"),
        assignment_columns=unlinked.get_input_columns("assignments", ["experiment_id", "unit_id", "variant", "assigned_at", "loaded_at"]),
        event_columns=unlinked.get_input_columns("events", ["unit_id", "event_name", "occurred_at", "loaded_at"], ["value", "event_id"]),
        utc_offsets=unlinked.get_utc_offsets(),
        timezone=unlinked.get_timezone(),
        through_day=unlinked.get_through_day(),
        min_group_size=unlinked.get_min_group_size(),
        rows_at_a_time=unlinked.get_count_setting("rows_at_a_time") if has_size else none,
        compiled_steps=none,
    ) %}
    {% if "identities" in unlinked.get_input_names() %}
        {% do settings.assignment_columns.unit_id.update(is_linked=true) %}
        {% do settings.update(
            identities=unlinked.get_input("identities"), identity_columns=unlinked.get_input_columns("identities", ["alias_id", "unit_id", "loaded_at"])
        ) %}
    {% endif %}
    {{ return(settings) }}
{% endmacro %}

{#
    Builds one step as a working table, and returns its name. With `part_index`, the rows are added to
    those of earlier parts. The analysis `rollup_steps` collects the SQL in place of running it.
#}
{% macro build_step(context, name, query, is_sensitive=false, part_index=none) %}
    {% if context.compiled_steps is not none %}
        {% do context.compiled_steps.append({"name": "unlinked__" ~ name, "query": query}) %}
        {{ return("unlinked__" ~ name) }}
    {% elif part_index is not none %}
        {{ return(unlinked.extend_sensitive_temp_table(name, query, part_index)) }}
    {% elif is_sensitive %} {{ return(unlinked.create_sensitive_temp_table(name, query)) }}
    {% endif %}
    {{ return(unlinked.create_temp_table(name, query)) }}
{% endmacro %}

{# Frees steps that no later one reads. #}
{% macro release_steps(context, names) %}
    {% if names and context.compiled_steps is none %}
        {% do unlinked.release_temp_tables(names) %}
    {% endif %}
{% endmacro %}

{# A date column as a day. An open-ended experiment's last day is the last readable one. #}
{% macro convert_end_to_day(date) %}
    {{ return("coalesce(" ~ unlinked.convert_date_to_day(date) ~ ", " ~ unlinked.get_last_readable_day() ~ ")") }}
{% endmacro %}

{% macro quote_literals(values) %}
    {% set literals = [] %}
    {% for value in values %} {% do literals.append(unlinked.quote_literal(value)) %} {% endfor %}
    {{ return(literals | join(", ") or unlinked.cast_text("null")) }}
{% endmacro %}

{# A join condition on columns of the same name. #}
{% macro match_columns(left, right, names) %}
    {% set conditions = [] %}
    {% for name in names %}
        {% do conditions.append(left ~ "." ~ name ~ " = " ~ right ~ "." ~ name) %}
    {% endfor %}
    {{ return(conditions | join(" and ")) }}
{% endmacro %}
