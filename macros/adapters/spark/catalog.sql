{# The documented profile truncates plans, so the limit is lifted for this one statement. #}
{% macro explain_spark_relation(relation) %}
    {% set option = "spark.sql.maxPlanStringLength" %}
    {% set limit = run_query("set " ~ option)[0][1] %}
    {% do unlinked.set_spark_option(option, "100000000") %}
    {% set plan = run_query("explain extended select * from " ~ relation)[0][0] %}
    {% do unlinked.set_spark_option(option, limit) %}
    {{ return(plan) }}
{% endmacro %}

{# In session mode, dbt applies the profile's options again before each statement, which would undo `set`. #}
{% macro set_spark_option(option, value) %}
    {% set parameters = adapter.config.credentials.server_side_parameters %}
    {% if option in parameters %} {% do parameters.update({option: value}) %} {% endif %}
    {% do run_query("set " ~ option ~ " = " ~ value) %}
{% endmacro %}

{% macro spark__has_outer_join(relation) %}
    {{ return(modules.re.search("Join (Left|Right|Full)Outer", unlinked.explain_spark_relation(relation)) is not none) }}
{% endmacro %}

{% macro spark__list_scanned_tables(relation) %}
    {% set plan, tables = unlinked.explain_spark_relation(relation), [] %}
    {% for name in modules.re.findall("SubqueryAlias (\\w+(?:\\.\\w+){2,})\\n[ :+-]*\\w*Relation", plan) | unique %}
        {% set schema, identifier = unlinked.spark__qualify_table_name(name.split(".")).rsplit(".", 1) %}
        {% do tables.append(api.Relation.create(schema=schema, identifier=identifier)) %}
    {% endfor %}
    {{ return(tables) }}
{% endmacro %}

{# dbt-spark's relations have no catalog, so any but the current one is kept as part of the schema. #}
{% macro spark__qualify_table_name(parts) %}
    {% set is_in_current_catalog = parts | length > 2
        and parts[0] | lower == run_query("select current_catalog()")[0][0] | lower %}
    {{ return((parts[1:] if is_in_current_catalog else parts if parts | length > 1 else [target.schema] + parts) | join(".")) }}
{% endmacro %}

{% macro spark__get_table_format(relation) %}
    {{ return("delta" if relation.is_delta else "iceberg" if relation.is_iceberg else "hudi" if relation.is_hudi else "files") }}
{% endmacro %}

{% macro spark__find_tables(identifier) %}
    {% set tables = [] %}
    {% for schema in run_query("show databases").columns[0].values() %}
        {% for row in run_query("show tables in " ~ unlinked.quote_identifier(schema) ~ " like " ~ unlinked.quote_literal(identifier)) %}
            {% do tables.append(api.Relation.create(schema=schema, identifier=row[1])) %}
        {% endfor %}
    {% endfor %}
    {{ return(tables) }}
{% endmacro %}

{% macro spark__get_view_definitions(relations) %}
    {% set definitions = {} %}
    {% for relation in relations if (load_relation(relation) or relation).is_view %}
        {% do definitions.update({unlinked.format_table_name(relation): run_query("show create table " ~ relation)[0][0]}) %}
    {% endfor %}
    {{ return(definitions) }}
{% endmacro %}
