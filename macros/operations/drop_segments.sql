{#
    Deletes the sums of the columns that an experiment's segment_by no longer names. Without
    `confirm: true` it only says what would go.
#}
{% macro drop_segments(experiment_id, confirm=false) %}
    {% set store = unlinked.get_built_store() %}

    {% set experiments = unlinked.create_temp_table("staged_experiments", unlinked.select_experiment_definitions()) %}
    {% set is_own = "experiment_id = " ~ unlinked.quote_literal(experiment_id) %}
    {% set names = unlinked.fetch_rows(
        unlinked.select_removed_segments(store, experiments) ~ " where " ~ is_own ~ " order by 2"
    ) | map(attribute="segment_name") | list %}
    {% if not names %}
        {% do unlinked.raise_error(
            "experiment '" ~ experiment_id ~ "' has no stored column that its segment_by lacks. Remove the column there first."
        ) %}
    {% endif %}
    {% set is_removed = is_own ~ " and segment_name in (" ~ unlinked.quote_literals(names) ~ ")" %}
    {% set is_pending = "moment_id in (select moment_id from " ~ store ~ " where " ~ is_removed ~ ")" %}
    {% do unlinked.delete_if_confirmed(
        confirm, [(unlinked.get_pending_table(store), is_pending), (store, is_removed)],
        "the sums by " ~ names | join(", ") ~ " of experiment " ~ experiment_id,
    ) %}
{% endmacro %}

{# The stored segment columns of `experiments` that their segment_by doesn't name. #}
{% macro select_removed_segments(store, experiments) %}
    select distinct experiment_id, segment_name
    from (select experiment_id, segment_name from {{ store }} where segment_name <> 'all') as stored
    semi join {{ experiments }} as declared using (experiment_id)
    anti join
        ({{ unlinked.select_segment_names(experiments) }}) as segments using (
            experiment_id, segment_name
        )
{% endmacro %}
