{# Deletes one experiment's moments for good. Without `confirm: true` it only says what would go. #}
{% macro drop_experiment(experiment_id, confirm=false) %}
    {% set store = unlinked.get_built_store() %}
    {% do unlinked.open_store(store) %}
    {% set chosen = "experiment_id = " ~ unlinked.quote_literal(experiment_id) %}
    {% set stored = unlinked.fetch_rows(
        "select experiment_id, count(distinct batch_date) as days from " ~ store ~ " where experiment_id is not null group by 1"
    ) %}
    {% if not stored %} {% do unlinked.raise_error("no experiment is stored.") %} {% endif %}
    {% do unlinked.validate_known_names(
        [experiment_id | string], stored | map(attribute="experiment_id") | list, "a stored experiment"
    ) %}

    {% set days = (stored | selectattr("experiment_id", "eq", experiment_id | string) | first).days %}
    {% set summary = days ~ " stored days of experiment " ~ experiment_id %}
    {% if unlinked.is_confirmed(confirm) %}
        {% call unlinked.run_in_transaction() %}
            {% for table in [store, unlinked.get_pending_table(store)] + unlinked.list_moment_tables() %}
                {% do unlinked.delete_rows(table, chosen) %}
            {% endfor %}
        {% endcall %}
        {% do unlinked.log_info(
            "deleted " ~ summary ~ ". If it is still declared, the next run starts it again from the days that the source has."
        ) %}
    {% else %}
        {% do unlinked.log_info("dry run: would delete " ~ summary ~ ", for good. Add `confirm: true` to delete them.") %}
    {% endif %}
{% endmacro %}
