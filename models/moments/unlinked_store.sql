{{ config(enabled=unlinked.is_enabled("experiments"), materialized="unlinked_store") }}
{% do unlinked.validate_store_materialization() %}
{% do unlinked.validate_full_read() %}

-- This query is only the table's shape. macros/rollup/run_rollup.sql appends each day from:
-- {{ ref("unlinked", "unlinked_experiments") }}, {{ ref("unlinked", "unlinked_variants") }}, {{ ref("unlinked", "unlinked_metrics") }}
{% if unlinked.is_enabled("experiments") and not unlinked.get_spark_directory() %}
    {% do unlinked.list_experiment_inputs() %}
-- and the inputs.
{% endif %}
{{ unlinked.select_empty_store() }}
