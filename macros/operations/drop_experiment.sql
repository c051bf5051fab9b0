{# Deletes one experiment's moments for good. Without `confirm: true` it only says what would go. #}
{% macro drop_experiment(experiment_id, confirm=false) %}
    {% set store = unlinked.get_built_store() %}

    {% set stored = unlinked.fetch_column("select distinct experiment_id from " ~ store) | select | list %}
    {% if not stored %} {% do unlinked.raise_error("no experiment is stored.") %} {% endif %}
    {% do unlinked.validate_known_names([experiment_id | string], stored, "a stored experiment") %}
    {% set is_own = "experiment_id = " ~ unlinked.quote_literal(experiment_id) %}
    {% set day_count = unlinked.fetch_column("select count(distinct batch_date) from " ~ store ~ " where " ~ is_own)[0] %}
    {% set tables = [store, unlinked.get_pending_table(store)] + unlinked.list_moment_tables() %}
    {% do unlinked.delete_if_confirmed(
        confirm, zip(tables, [is_own] * tables | length), day_count ~ " stored days of experiment " ~ experiment_id,
        " If it is still declared, the next run starts it again from the days that the source has.",
    ) %}
{% endmacro %}
