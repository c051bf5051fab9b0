{# `shiftright` can't take a wide integer, and a cast accepts no slashes in a date. #}
{% macro spark__get_dialect() %}
    {{ return({
        "build_array": "array({0})",
        "get_array_type": "array<{0}>",
        "unnest_array": "explode({0})",
        "transform_array": "transform({0}, {1} -> {2})",
        "join_array": "array_join({0}, {1})",
        "list_integers": "sequence({0}, {1})",
        "sha256": "sha2({0}, 256)",
        "parse_hex_digits": "cast(conv(substr({0}, {1}, {2}), 16, 10) as bigint)",
        "divide_integers": "(({0}) div ({1}))",
        "shift_right": "(({0}) div shiftleft(1L, cast({1} as int)))",
        "mask_low_bits": "(({0}) % ({1}))",
        "cast_wide_integer": "cast({0} as decimal(18, 0))",
        "compute_noncryptographic_hash": "cast(pmod(xxhash64({0}), {1}) as int)",
        "split_string": "split({0}, '[{1}]')",
        "replace_all": "regexp_replace({0}, '{1}', '{2}')",
        "matches_pattern": "regexp_like({0}, '^(?:{1})\\\\z')",
        "parse_utc_text": "((try_cast(translate({0}, '/', '-') as timestamp_ntz)"
            ~ " - timestamp_ntz '1970-01-01') div interval '0.000001' second)",
        "parse_zoned_text": "unix_micros(try_cast("
            ~ "concat(translate(left({0}, 8), '/', '-'), substr({0}, 9)) as timestamp_ltz))",
        "convert_date_to_day": "unix_date({0})",
        "convert_micros_to_timestamp": "timestamp_micros({0})",
        "get_row_key": "concat({0}.{1}, ':', {0}.{2})",
        "key_ring": "reflect('java.lang.System', 'getenv', 'DBT_ENV_SECRET_UNLINKED_KEYS')",
    }) }}
{% endmacro %}

{% macro spark__get_leading_words(digest) %}
    {{ return([unlinked.parse_hex_digits(digest, 1), unlinked.parse_hex_digits(digest, 16)]) }}
{% endmacro %}

{# `$` is escaped because Spark substitutes ${...} even inside strings. #}
{% macro spark__quote_literal(value) %}
    {% set escaped = value | replace("\\", "\\\\") | replace("'", "\\'") | replace("$", "\\u0024") %}
    {{ return("'" ~ escaped ~ "'") }}
{% endmacro %}
