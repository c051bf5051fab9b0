{# The tables that a relation reads, through any depth of views. #}
{% macro list_scanned_tables(relation) %}
    {{ return(adapter.dispatch("list_scanned_tables", "unlinked")(relation)) }}
{% endmacro %}

{# The tables named `identifier`, in every schema that the connection can see. #}
{% macro find_tables(identifier) %}
    {{ return(adapter.dispatch("find_tables", "unlinked")(identifier)) }}
{% endmacro %}

{# The SQL of those of `relations` that are views, by format_table_name. #}
{% macro get_view_definitions(relations) %}
    {{ return(adapter.dispatch("get_view_definitions", "unlinked")(relations)) }}
{% endmacro %}

{# The format_table_name of the table that a user names by `parts`, which may omit its schema. #}
{% macro qualify_table_name(parts) %}
    {{ return(adapter.dispatch("qualify_table_name", "unlinked")(parts) | lower) }}
{% endmacro %}

{# What stores a table, in lower case: duckdb, postgres, ducklake, delta, iceberg, hudi or another. #}
{% macro get_table_format(relation) %}
    {{ return(adapter.dispatch("get_table_format", "unlinked")(relation)) }}
{% endmacro %}

{# A relation's unquoted, lower-case name, for messages and comparisons. #}
{% macro format_table_name(relation) %}
    {{ return([relation.database, relation.schema, relation.identifier] | select | join(".") | lower) }}
{% endmacro %}

{# The relation named `identifier` in the schema of `relation`. #}
{% macro get_sibling_relation(relation, identifier) %}
    {{ return(api.Relation.create(database=relation.database, schema=relation.schema, identifier=identifier)) }}
{% endmacro %}

{# The relation of one of the package's models in this target. Unlike `ref`, it needs no dependency, and is never deferred. #}
{% macro get_model_relation(name) %}
    {% set node = graph.nodes["model.unlinked." ~ name] %}
    {{ return(api.Relation.create(database=node.database, schema=node.schema, identifier=node.alias)) }}
{% endmacro %}

{% macro format_table_names(relations) %}
    {% set names = [] %}
    {% for relation in relations %}
        {% do names.append(unlinked.format_table_name(relation)) %}
    {% endfor %}
    {{ return(names) }}
{% endmacro %}

{# Whether a relation has an outer join, through any depth of views. #}
{% macro has_outer_join(relation) %}
    {{ return(adapter.dispatch("has_outer_join", "unlinked")(relation)) }}
{% endmacro %}
