{#
    An input's columns by their plain names (lower case, no stray spaces), each as
    {"sql": quoted name, "type": lower-case type}. An absent optional column reads as null.
    Messages never list the columns found: in a file without a header they are somebody's data.
#}
{% macro get_input_columns(role, required, optional=[]) %}
    {{ return(unlinked.get_relation_columns(unlinked.get_input(role), unlinked.get_input_label(role), required, optional)) }}
{% endmacro %}

{% macro get_input_label(role) %}
    {{ return("the " ~ role ~ " input (" ~ unlinked.get_input_names().get(role) ~ ")") }}
{% endmacro %}

{% macro get_relation_columns(relation, label, required, optional=[]) %}
    {% set described = [] %}
    {% if execute %}
        {% if relation.is_cte %}
            {% do unlinked.raise_error(label ~ " is ephemeral. Make it a view.") %}
        {% endif %}
        {% for name, type in unlinked.describe_relation(relation) %}
            {% do described.append((name, {"sql": unlinked.quote_identifier(name), "type": type | lower})) %}
        {% endfor %}
    {% endif %}
    {{ return(unlinked.resolve_columns(described, label, required, optional)) }}
{% endmacro %}

{# Validates (header, column) pairs against the expected names, and indexes them by normalized name. #}
{% macro resolve_columns(described, label, required, optional) %}
    {% set columns = {} %}
    {% for header, column in described %}
        {% set name = unlinked.normalize_header(header) %}
        {% if name in columns and name in required + optional %}
            {% do unlinked.raise_error(label ~ " has two columns named " ~ name ~ ". Remove one.") %}
        {% endif %}
        {% do columns.update({name: column}) %}
    {% endfor %}

    {# No columns at all: dbt is parsing, or compiling before the input is built. #}
    {% set missing = required | reject("in", columns) | list %}
    {% if columns and missing %}
        {% do unlinked.raise_error(
            label ~ " lacks the column" ~ ("s " if missing | length > 1 else " ")
            ~ missing | join(", ") ~ ". "
            ~ ("It has only one column. If it is a file whose separator is not a comma (a semicolon or a tab), "
               ~ "save it with commas or set the seed's `delimiter`. "
               if columns | length == 1 else "Add or rename them. ")
            ~ "In a file, the header must be the first row."
        ) %}
    {% endif %}

    {% set absent = (required + optional) | reject("in", columns) | list %}
    {% for name in columns if absent and name not in required + optional %}
        {% set nearest = unlinked.find_nearest_name(name, absent) %}
        {% if nearest.similarity >= 0.8 %}
            {% do unlinked.raise_error(
                label ~ " has a column " ~ name ~ " but none named " ~ nearest.name
                ~ ". Rename it, or add " ~ nearest.name ~ " as well."
            ) %}
        {% endif %}
    {% endfor %}
    {% for name in absent %}
        {% do columns.update({name: {"sql": unlinked.cast_text("null"), "type": "absent"}}) %}
    {% endfor %}
    {{ return(columns) }}
{% endmacro %}

{# A definition's unknown column may be an option under another name, which would silently not apply. #}
{% macro warn_unknown_columns(role, columns, known_names) %}
    {% for name in columns if name not in known_names and not modules.re.fullmatch("description|_.*|", name) %}
        {% set nearest = unlinked.find_nearest_name(name, known_names) %}
        {% do exceptions.warn(
            "unlinked: the " ~ role ~ " input has an unknown column " ~ name | tojson ~ ", which is ignored. "
            ~ ("Did you mean " ~ nearest.name ~ "? " if nearest.similarity >= 0.4 else "")
            ~ "If the column is your own, start its name with `_`."
        ) %}
    {% endfor %}
{% endmacro %}

{% macro normalize_header(name) %}
    {{ return(name.replace("\ufeff", "").lower().split() | join("_")) }}
{% endmacro %}

{# A typed cell as trimmed text, null if blank. #}
{% macro trim_to_null(column) -%}
    nullif(trim({{ unlinked.cast_column_text(column) }}), '')
{%- endmacro %}

{# A column as text. Whole numbers read the same whatever their type: 7, never 7.0. #}
{% macro cast_column_text(column) -%}
    {%- if modules.re.match("double|float|real|decimal", column.type) -%}
        case
            when {{ column.sql }} = try_cast({{ column.sql }} as bigint)
            then {{ unlinked.cast_text("try_cast(" ~ column.sql ~ " as bigint)") }}
            else {{ unlinked.cast_text(column.sql) }}
        end
    {%- else -%} {{ unlinked.cast_text(column.sql) }}
    {%- endif -%}
{%- endmacro %}

{% macro get_boolean_spellings() %}
    {{ return({
        "true": true, "t": true, "yes": true, "y": true, "1": true, "1.0": true,
        "false": false, "f": false, "no": false, "n": false, "0": false, "0.0": false,
    }) }}
{% endmacro %}

{# Yes or no as people type it. Null if blank or anything else. #}
{% macro parse_boolean(text) -%}
    case
        {% for value, pairs in unlinked.get_boolean_spellings().items() | groupby(1) %}
            when lower({{ text }}) in ('{{ pairs | map("first") | join("', '") }}')
            then {{ value | lower }}
        {% endfor %}
    end
{%- endmacro %}
