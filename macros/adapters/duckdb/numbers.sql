{% macro default__sha256(text) %} {{ return("sha256(" ~ text ~ ")") }} {% endmacro %}

{% macro default__parse_hex_digits(digest, position, length) %}
    {{ return("cast('0x' || substr(" ~ digest ~ ", " ~ position ~ ", " ~ length ~ ") as bigint)") }}
{% endmacro %}

{# Both words are read at once. DuckDB's only cast from 16 bytes is to uuid. #}
{% macro default__get_leading_words(digest) %}
    {% set both = "unhex(substr(" ~ digest ~ ", 1, 32))::uuid::uhugeint" %}
    {{ return(["(" ~ both ~ " >> 68)::bigint", "((" ~ both ~ " >> 8) & " ~ (2 ** 60 - 1) ~ ")::bigint"]) }}
{% endmacro %}

{% macro default__divide_integers(dividend, divisor) %}
    {{ return("((" ~ dividend ~ ") // (" ~ divisor ~ "))") }}
{% endmacro %}

{% macro default__shift_right(number, bits) %}
    {{ return("((" ~ number ~ ") >> (" ~ bits ~ "))") }}
{% endmacro %}

{% macro default__mask_low_bits(number, modulus) %}
    {{ return("((" ~ number ~ ") & ((" ~ modulus ~ ") - 1))") }}
{% endmacro %}

{% macro default__cast_wide_integer(number) %}
    {{ return("cast(" ~ number ~ " as hugeint)") }}
{% endmacro %}
