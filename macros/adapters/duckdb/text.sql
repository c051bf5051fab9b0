{% macro default__quote_literal(value) %}
    {{ return("'" ~ value | replace("'", "''") ~ "'") }}
{% endmacro %}

{% macro default__split_string(text, separator) %}
    {{ return("string_split(" ~ text ~ ", '" ~ separator ~ "')") }}
{% endmacro %}

{% macro default__replace_all(text, pattern, replacement) %}
    {{ return("regexp_replace(" ~ text ~ ", '" ~ pattern ~ "', '" ~ replacement ~ "', 'g')") }}
{% endmacro %}

{% macro default__matches_pattern(text, pattern) %}
    {{ return("regexp_full_match(" ~ text ~ ", '" ~ pattern ~ "')") }}
{% endmacro %}
