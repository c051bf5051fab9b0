{% macro sha256(text) %} {{ return(unlinked.render_dialect("sha256", text)) }} {% endmacro %}

{# Up to 15 digits of a hex digest, from a 1-based position, as a non-negative bigint. #}
{% macro parse_hex_digits(digest, position, length=15) %}
    {{ return(unlinked.render_dialect("parse_hex_digits", digest, position, length)) }}
{% endmacro %}

{# Digits 1 to 15 and 16 to 30 of a hex digest, as two bigint expressions. #}
{% macro get_leading_words(digest) %}
    {{ return(adapter.dispatch("get_leading_words", "unlinked")(digest)) }}
{% endmacro %}

{# Division of non-negative integers, rounded down. #}
{% macro divide_integers(dividend, divisor) %}
    {{ return(unlinked.render_dialect("divide_integers", dividend, divisor)) }}
{% endmacro %}

{# A non-negative integer without its lowest `bits` bits. #}
{% macro shift_right(number, bits) %}
    {{ return(unlinked.render_dialect("shift_right", number, bits)) }}
{% endmacro %}

{# The remainder of a non-negative integer by a power of two. #}
{% macro mask_low_bits(number, modulus) %}
    {{ return(unlinked.render_dialect("mask_low_bits", number, modulus)) }}
{% endmacro %}

{# An integer whose products have at least 100 bits. #}
{% macro cast_wide_integer(number) %}
    {{ return(unlinked.render_dialect("cast_wide_integer", number)) }}
{% endmacro %}
