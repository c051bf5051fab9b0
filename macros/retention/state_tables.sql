{% macro get_backup_directory(path) %}
    {% if not unlinked.supports_python_models() %}
        {% do unlinked.raise_error("backup and restore run on DuckDB. On Spark, copy the store's directory (docs/spark.md).") %}
    {% elif path is not string or not path | trim or path.lower().endswith(".parquet") %}
        {% do unlinked.raise_error("path is '" ~ path ~ "'. Give a directory as text, such as \"backups\": each table has a file in it.") %}
    {% endif %}
    {{ return(path.strip().rstrip("/")) }}
{% endmacro %}

{#
    The tables that can't be rebuilt. `select_contents` lists what a
    table or file holds, as (item, size, size_unit). An optional table follows the store, whose own check protects it.
#}
{% macro list_state_tables() %}
    {% set candidates = {
        "experiments": {
            "name": "unlinked_store", "unit": "batches", "select_contents": unlinked.select_stored_batches,
            "derived_tables": ["cluster_moments", "subset_moments", "unlinked_readout"],
        },
        "history": {
            "feature": "experiments", "name": "unlinked_readout", "unit": "days of results", "select_contents": unlinked.select_result_days,
            "derived_tables": [], "is_optional": true,
        },
        "surveys": {
            "name": "unlinked_survey_estimates", "unit": "survey histories", "select_contents": unlinked.select_published_surveys,
            "derived_tables": [],
        },
    } %}
    {% set tables = [] %}
    {% for name, table in candidates.items() if unlinked.is_enabled(table.feature or name) %}
        {% set relation = unlinked.get_model_relation(table.name) %}
        {% do tables.append(dict(table, relation=relation, is_built=load_relation(relation) is not none)) %}
    {% endfor %}
    {{ return(tables) }}
{% endmacro %}

{# list_state_tables, each with its `file` in `directory` and the `reader` of that file. #}
{% macro list_state_files(directory) %}
    {% set tables = [] %}
    {% for table in unlinked.list_state_tables() %}
        {% set file = directory ~ "/" ~ table.name ~ ".parquet" %}
        {% do tables.append(dict(
            table, file=file, has_file=unlinked.is_existing_file(file),
            reader="read_parquet(" ~ unlinked.quote_literal(unlinked.escape_glob(file)) ~ ", hive_partitioning = false)"
        )) %}
    {% endfor %}
    {{ return(tables) }}
{% endmacro %}

{% macro select_stored_batches(store) %}
    select
        (experiment_id, metric, batch_date) as item,
        max(events_read) as size,
        max(concat(prior_funnel_steps, event_name)) as size_unit
    from {{ store }}
    where kind = 'ledger'
    group by all
{% endmacro %}

{% macro select_result_days(readout) %}
    select distinct (experiment_id, as_of_date) as item, 0 as size, 0 as size_unit
    from {{ readout }}
    where as_of_date is not null
{% endmacro %}

{# An earlier history would release respondents twice, which matters only under disclosure control. #}
{% macro select_published_surveys(estimates) %}
    select
        survey_id as item,
        sum(
            case
                when json_extract_string(history, 'protected_design') is not null
                then cast(json_extract_string(history, 'size') as bigint)
                else 0
            end
        ) as size,
        0 as size_unit
    from {{ estimates }}
    where kind = 'history'
    group by survey_id
{% endmacro %}

{# What `superset` holds of a state table and `other` lacks, such as "4 batches", or none. #}
{% macro describe_lacking_state(table, superset, other) %}
    {% if table.is_optional %} {{ return(none) }} {% endif %}
    {% set query %}
        select count(*)
        from ({{ table.select_contents(superset) }}) as superset
        left join ({{ table.select_contents(other) }}) as other using (item)
        where other.item is null or other.size < superset.size and other.size_unit = superset.size_unit
    {% endset %}
    {% set item_count = run_query(query)[0][0] %}
    {{ return(item_count ~ " " ~ table.unit if item_count else none) }}
{% endmacro %}
