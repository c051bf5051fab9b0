{# The tables that a relation reads, through any depth of views. #}
{% macro list_scanned_tables(relation) %}
    {{ return(adapter.dispatch("list_scanned_tables", "unlinked")(relation)) }}
{% endmacro %}
{% macro default__list_scanned_tables(relation) %}
    {% do unlinked.raise_unsupported_adapter() %}
{% endmacro %}

{# The tables named `identifier`, in every schema that the connection can see. #}
{% macro find_tables(identifier) %}
    {{ return(adapter.dispatch("find_tables", "unlinked")(identifier)) }}
{% endmacro %}
{% macro default__find_tables(identifier) %}
    {% do unlinked.raise_unsupported_adapter() %}
{% endmacro %}

{# The SQL of those of `relations` that are views, by format_table_name. #}
{% macro get_view_definitions(relations) %}
    {{ return(adapter.dispatch("get_view_definitions", "unlinked")(relations)) }}
{% endmacro %}
{% macro default__get_view_definitions(relations) %}
    {% do unlinked.raise_unsupported_adapter() %}
{% endmacro %}

{# A relation's unquoted, lower-case name, for messages and comparisons. #}
{% macro format_table_name(relation) %}
    {{ return([relation.database, relation.schema, relation.identifier] | select | join(".") | lower) }}
{% endmacro %}

{# The relation named `identifier` in the schema of `relation`. #}
{% macro get_sibling_relation(relation, identifier) %}
    {{ return(api.Relation.create(database=relation.database, schema=relation.schema, identifier=identifier)) }}
{% endmacro %}

{% macro format_table_names(relations) %}
    {% set names = [] %}
    {% for relation in relations %}
        {% do names.append(unlinked.format_table_name(relation)) %}
    {% endfor %}
    {{ return(names) }}
{% endmacro %}
