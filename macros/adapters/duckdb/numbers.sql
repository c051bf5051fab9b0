{% macro duckdb__sha256(text) %} {{ return("sha256(" ~ text ~ ")") }} {% endmacro %}

{% macro duckdb__parse_hex_digits(digest, position, length) %}
    {{ return("cast('0x' || substr(" ~ digest ~ ", " ~ position ~ ", " ~ length ~ ") as bigint)") }}
{% endmacro %}

{# Both words are read at once. DuckDB's only cast from 16 bytes is to uuid. #}
{% macro duckdb__get_leading_words(digest) %}
    {% set both = "unhex(substr(" ~ digest ~ ", 1, 32))::uuid::uhugeint" %}
    {{ return(["(" ~ both ~ " >> 68)::bigint", "((" ~ both ~ " >> 8) & " ~ (2 ** 60 - 1) ~ ")::bigint"]) }}
{% endmacro %}

{% macro duckdb__divide_integers(dividend, divisor) %}
    {{ return("((" ~ dividend ~ ") // (" ~ divisor ~ "))") }}
{% endmacro %}

{% macro duckdb__shift_right(number, bits) %}
    {{ return("((" ~ number ~ ") >> (" ~ bits ~ "))") }}
{% endmacro %}

{% macro duckdb__mask_low_bits(number, modulus) %}
    {{ return("((" ~ number ~ ") & ((" ~ modulus ~ ") - 1))") }}
{% endmacro %}

{% macro duckdb__cast_wide_integer(number) %}
    {{ return("cast(" ~ number ~ " as hugeint)") }}
{% endmacro %}
