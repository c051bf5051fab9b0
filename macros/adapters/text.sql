{# Both engines accept `string` as the name of their text type. #}
{% macro cast_text(expression) -%} cast({{ expression }} as string) {%- endmacro %}

{# Users' text as a SQL string, whatever it contains. #}
{% macro quote_literal(value) %}
    {{ return(adapter.dispatch("quote_literal", "unlinked")(value | string)) }}
{% endmacro %}

{% macro quote_identifier(name) %}
    {% set quote = adapter.quote("")[0] %}
    {{ return(quote ~ name | replace(quote, quote ~ quote) ~ quote) }}
{% endmacro %}

{# The array of the parts of `text`. `separator` is one punctuation character. #}
{% macro split_string(text, separator) %}
    {{ return(unlinked.render_dialect("split_string", text, separator)) }}
{% endmacro %}

{# Replaces every match of a regular expression. `pattern` and `replacement` are not escaped. #}
{% macro replace_all(text, pattern, replacement) %}
    {{ return(unlinked.render_dialect("replace_all", text, pattern, replacement)) }}
{% endmacro %}

{# Whether the whole of `text` matches a regular expression. `pattern` is not escaped. #}
{% macro matches_pattern(text, pattern) %}
    {{ return(unlinked.render_dialect("matches_pattern", text, pattern)) }}
{% endmacro %}

{# A relation's (column, type) pairs. The list is empty if the relation has not been built. #}
{% macro describe_relation(relation) %}
    {% set pairs = [] %}
    {% for column in adapter.get_columns_in_relation(relation) %}
        {% do pairs.append((column.name, column.dtype)) %}
    {% endfor %}
    {{ return(pairs) }}
{% endmacro %}
