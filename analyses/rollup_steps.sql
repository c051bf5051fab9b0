{{ config(enabled=unlinked.is_enabled("experiments") and not unlinked.get_spark_directory()) }}

-- The statements of a run that rolls one day, from your inputs and metrics. They are for reading:
-- macros/rollup/run_rollup.sql runs them, with the days and sizes that it plans.
{% for step in unlinked.compile_rollup_steps(ref("unlinked", "unlinked_store")) %}
    {{ "create temporary table " ~ step.name ~ " as" }}
    {{ modules.re.sub("\n\\s*\n", "\n", step.query) }}
    ;
{% endfor %}
