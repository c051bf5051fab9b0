{#
    Records in purged_files the event files that are counted and not needed, which removes them from
    the events view. unlinked verifies that change and logs it in the same transaction, so a crash
    before purge.py has deleted the files can't count them twice.
#}
{% macro purge_files(confirm=false, take_ownership=false) %}
    {% set options = {
        "tables": [ref("purged_files")],
        "label": "data/events",
        "confirm": unlinked.is_confirmed(confirm),
        "take_ownership": unlinked.is_confirmed(take_ownership),
        "whole_days": true,
    } %}
    {% do unlinked.purge_partitions(unlinked.plan_purge(), options, record_purged_files, options.confirm) %}
{% endmacro %}

{# A file that the view doesn't name arrived after the last run, and is left for the next. #}
{% macro record_purged_files(selection, is_executed, is_confirmed) %}
    {% set view_sql = unlinked.get_view_definitions([ref("events")]).values() | first %}
    {% set source = {"condition": "true", "loaded_at": {"sql": "loaded_at", "type": "date"} } %}
    {% set files %}
        select * from ({{ select_day_files("data/events") }})
        anti join {{ ref("purged_files") }} using (filename, size, last_modified)
        where {{ unlinked.is_selected_row(selection, source) }}
            and contains({{ unlinked.quote_literal(view_sql) }}, '''' || replace(filename, '''', '''''') || '''')
    {% endset %}
    {% for file in run_query(files ~ " order by filename") if not is_confirmed %}
        {% do log("Would delete " ~ file.filename ~ ". Add --confirm to do it.", info=true) %}
    {% endfor %}
    {% do run_query("insert into " ~ ref("purged_files") ~ " " ~ files) %}
    {# A file's rows are its events. #}
    {{ return(selection.event_count) }}
{% endmacro %}
