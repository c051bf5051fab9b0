{#
    What every step may read, fixed for the run. `definitions` replaces the staging models, for
    operations. Nothing is planned or stored here, apart from a repair or migration of the store.
#}
{% macro create_context(store, definitions=none) %}
    {% do unlinked.validate_profile() %}
    {% set has_size = unlinked.get_setting("rows_at_a_time") is not none %}
    {% set context = dict(
        definitions or {
            "experiments": ref("unlinked", "unlinked_experiments"),
            "variants": ref("unlinked", "unlinked_variants"),
            "metrics": ref("unlinked", "unlinked_metrics"),
        },
        store=store,
        ledger=unlinked.read_records(store, "ledger"),
        enrollments=unlinked.read_records(store, "enrollment"),
        utc_offsets=unlinked.get_utc_offsets(),
        timezone=unlinked.get_timezone(),
        through_day=unlinked.get_through_day(),
        min_group_size=unlinked.get_min_group_size(),
        rows_at_a_time=unlinked.get_count_setting("rows_at_a_time") if has_size else none,
        memory_bytes=unlinked.get_memory_limit(),
        statements={},
        **unlinked.describe_raw_inputs()
    ) %}
    {% do context.update(unit_id_columns=unlinked.fetch_column("select distinct unit_id_column from " ~ context.experiments)) %}
    {% do unlinked.validate_column_types(context) %}
    {% do unlinked.commit_transaction() %}
    {% set keys = unlinked.create_sensitive_temp_table("keys", unlinked.select_keys()) %}
    {% set key_fingerprints = unlinked.validate_keys(keys) %}
    {% do unlinked.open_store(store) %}
    {{ return(dict(
        context,
        event_tables=unlinked.list_scanned_tables(context.events),
        postgres=unlinked.describe_postgres_inputs(context),
        key_ring=keys,
        checksum_salt=unlinked.declare_checksum_salt(keys),
        key_fingerprints=key_fingerprints,
        last_write_id=unlinked.migrate_store(context),
    )) }}
{% endmacro %}

{# The relations and columns of the assignments, the events and any identities. #}
{% macro describe_raw_inputs() %}
    {% for role in ["assignments", "events", "identities"] %}
        {% for seed, file in unlinked.get_input_seeds(role) %}
            {% do unlinked.validate_seed_load(seed, file) %}
        {% endfor %}
    {% endfor %}
    {% do unlinked.validate_unsampled_inputs() %}
    {% set inputs = {
        "assignments": unlinked.get_input("assignments"),
        "assignment_columns": unlinked.get_input_columns(
            "assignments", ["experiment_id", "unit_id", "variant", "assigned_at", "loaded_at"]
        ),
        "events": unlinked.get_input("events"),
        "event_columns": unlinked.get_input_columns(
            "events", ["unit_id", "event_name", "occurred_at", "loaded_at"], ["value", "event_id"]
        ),
    } %}
    {% if "identities" in unlinked.get_input_names() %}
        {% do inputs.assignment_columns.unit_id.update(is_linked=true) %}
        {% do inputs.update(
            identities=unlinked.get_input("identities"),
            identity_columns=unlinked.get_input_columns("identities", ["alias_id", "unit_id", "loaded_at"]),
        ) %}
    {% endif %}
    {{ return(inputs) }}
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
