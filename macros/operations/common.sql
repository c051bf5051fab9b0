{# The context and plan for an operation, from the definitions as they are now rather than as last staged. #}
{% macro plan_operation(request=none) %}
    {% set store = unlinked.get_built_store() %}
    {% set experiments = unlinked.create_temp_table("staged_experiments", unlinked.select_experiment_definitions()) %}
    {% set context = unlinked.create_context(store, {
        "experiments": experiments,
        "variants": unlinked.create_temp_table("staged_variants", unlinked.select_variant_definitions()),
        "metrics": unlinked.create_temp_table("staged_metrics", unlinked.select_metric_definitions(experiments)),
    }) %}
    {{ return({"context": context, "plan": unlinked.plan_rollup(context, request)}) }}
{% endmacro %}

{% macro get_built_store() %}
    {% if target.type == "postgres" %} {% do unlinked.raise_unsupported_adapter() %} {% endif %}
    {% if not unlinked.is_enabled("experiments") or unlinked.get_spark_directory() %}
        {% do unlinked.raise_error("this command needs the project and target that roll up the experiments.") %}
    {% endif %}
    {% if unlinked.is_store_deferred() %}
        {% do unlinked.raise_error(
            "--defer resolves unlinked_store to " ~ ref("unlinked", "unlinked_store") ~ ", which is another target's. "
            ~ "A target writes only its own store. Run the command without --defer."
        ) %}
    {% endif %}
    {% set store = load_relation(ref("unlinked", "unlinked_store")) %}
    {% if not store %}
        {% do unlinked.raise_error("nothing is stored yet. Run `dbt run` first.") %}
    {% endif %}
    {% do unlinked.commit_transaction() %}
    {% do unlinked.open_store(store) %}
    {{ return(store) }}
{% endmacro %}

{# `confirm: "false"` must not count as yes. #}
{% macro is_confirmed(confirm) %} {{ return(confirm | string | lower == "true") }} {% endmacro %}

{# Makes the `deletes` of delete_atomically, which `summary` describes. Without `confirm: true` it only says so. #}
{% macro delete_if_confirmed(confirm, deletes, summary, next_step="") %}
    {% if unlinked.is_confirmed(confirm) %}
        {% do unlinked.delete_atomically(deletes) %}
        {% do unlinked.log_info("deleted " ~ summary ~ "." ~ next_step) %}
    {% else %}
        {% do unlinked.log_info("dry run: would delete " ~ summary ~ ", for good. Add `confirm: true` to delete them.") %}
    {% endif %}
    {% do unlinked.release_all() %}
{% endmacro %}
