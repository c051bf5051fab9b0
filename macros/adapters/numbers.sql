{% macro sha256(text) %} {{ return(adapter.dispatch("sha256", "unlinked")(text)) }} {% endmacro %}

{# Up to 15 digits of a hex digest, from a 1-based position, as a non-negative bigint. #}
{% macro parse_hex_digits(digest, position, length=15) %}
    {{ return(adapter.dispatch("parse_hex_digits", "unlinked")(digest, position, length)) }}
{% endmacro %}

{# Digits 1 to 15 and 16 to 30 of a hex digest, as two bigint expressions. #}
{% macro get_leading_words(digest) %}
    {{ return(adapter.dispatch("get_leading_words", "unlinked")(digest)) }}
{% endmacro %}

{# Division of non-negative integers, rounded down. #}
{% macro divide_integers(dividend, divisor) %}
    {{ return(adapter.dispatch("divide_integers", "unlinked")(dividend, divisor)) }}
{% endmacro %}

{# A non-negative integer without its lowest `bits` bits. #}
{% macro shift_right(number, bits) %}
    {{ return(adapter.dispatch("shift_right", "unlinked")(number, bits)) }}
{% endmacro %}

{# The remainder of a non-negative integer by a power of two. #}
{% macro mask_low_bits(number, modulus) %}
    {{ return(adapter.dispatch("mask_low_bits", "unlinked")(number, modulus)) }}
{% endmacro %}

{# An integer whose products have at least 100 bits. #}
{% macro cast_wide_integer(number) %}
    {{ return(adapter.dispatch("cast_wide_integer", "unlinked")(number)) }}
{% endmacro %}
