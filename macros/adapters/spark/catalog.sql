{# The documented profile truncates plans, so the limit is lifted for this one statement. #}
{% macro spark__list_scanned_tables(relation) %}
    {% set option = "spark.sql.maxPlanStringLength" %}
    {% set limit = run_query("set " ~ option)[0][1] %}
    {% do run_query("set " ~ option ~ " = 100000000") %}
    {% set plan = run_query("explain extended select * from " ~ relation)[0][0] %}
    {% do run_query("set " ~ option ~ " = " ~ limit) %}
    {% set tables = [] %}
    {% for name in modules.re.findall("SubqueryAlias \\w+\\.(\\w+\\.\\w+)\\n[ :+-]*\\w*Relation", plan) | unique %}
        {% do tables.append(api.Relation.create(schema=name.split(".")[0], identifier=name.split(".")[1])) %}
    {% endfor %}
    {{ return(tables) }}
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
