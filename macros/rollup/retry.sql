{#
    A pre-hook of unlinked_holds. `dbt retry` runs only the model that failed, so if the blocking errors come
    from an earlier command, this rolls their days from the definitions and inputs as they are now.
#}
{% macro retry_blocked_batches() %}
    {% if not execute or flags.WHICH not in ["run", "build"] or unlinked.get_spark_directory() or unlinked.is_store_deferred() %}
        {{ return("") }}
    {% endif %}
    {% set report = unlinked.get_suffixed_relation(ref("unlinked", "unlinked_store"), "report") %}
    {% if unlinked.count_rows(report, "is_hold and invocation_id <> '" ~ invocation_id ~ "'") %}
        {% do unlinked.validate_full_read() %}
        {% set operation = unlinked.plan_operation() %}
        {% set outcome = unlinked.execute_plan(operation.context, operation.plan) %}
        {% do unlinked.write_report(operation.context, operation.plan, outcome) %}
        {% do unlinked.release_all() %}
        {% for cell in ["cluster", "subset"] %}
            {% set rows = unlinked.select_moment_rows(operation.context.store, cell) %}
            {% do unlinked.replace_rows(ref("unlinked", cell ~ "_moments"), "true", unlinked.list_columns("(" ~ rows ~ ")"), rows) %}
        {% endfor %}
        {% do unlinked.log_info("retried the held days. Run `dbt run` to refresh the results.") %}
    {% endif %}
{% endmacro %}
