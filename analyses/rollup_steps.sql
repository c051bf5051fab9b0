{{ config(enabled=unlinked.is_enabled("experiments") and not unlinked.get_spark_directory()) }}
{% set table = unlinked.get_suffixed_relation(ref("unlinked", "unlinked_store"), "steps") %}
{% set query = "select * from " ~ table ~ " order by step_index" %}

-- The steps of the last run that rolled a day. A step that ran several times is shown once.
{% for step in (unlinked.fetch_rows(query) if execute and load_relation(table) else []) %}
    {{ "create temporary table unlinked__" ~ step.step_name ~ " as" }} {{ step.step_sql }}
    ;
{% endfor %}
