{# Templates for `str.format`. The macro of the same name in macros/adapters describes each. #}
{% macro default__get_dialect() %}
    {{ return({
        "build_array": "[{0}]",
        "get_array_type": "{0}[]",
        "unnest_array": "unnest({0})",
        "transform_array": "list_transform({0}, lambda {1}: {2})",
        "join_array": "list_aggregate({0}, 'string_agg', {1})",
        "list_integers": "generate_series({0}, {1})",
        "sha256": "sha256({0})",
        "parse_hex_digits": "cast('0x' || substr({0}, {1}, {2}) as bigint)",
        "divide_integers": "(({0}) // ({1}))",
        "shift_right": "(({0}) >> ({1}))",
        "mask_low_bits": "(({0}) & (({1}) - 1))",
        "cast_wide_integer": "cast({0} as hugeint)",
        "compute_noncryptographic_hash": "cast(hash(hash({0})) % {1} as int)",
        "split_string": "string_split({0}, '{1}')",
        "replace_all": "regexp_replace({0}, '{1}', '{2}', 'g')",
        "matches_pattern": "regexp_full_match({0}, '{1}')",
        "parse_utc_text": "epoch_us(try_cast({0} as timestamp))",
        "parse_zoned_text":
            "epoch_us(try_cast(replace(replace({0}, ' +', '+'), ' -', '-') as timestamptz))",
        "convert_date_to_day": "cast({0} - date '1970-01-01' as int)",
        "convert_micros_to_timestamp": "make_timestamp({0})",
        "get_row_key": "{0}.rowid",
        "key_ring": "cast(getvariable('unlinked_keys') as string)",
    }) }}
{% endmacro %}

{# Both words are read at once. DuckDB's only cast from 16 bytes is to uuid. #}
{% macro default__get_leading_words(digest) %}
    {% set both = "unhex(substr(" ~ digest ~ ", 1, 32))::uuid::uhugeint" %}
    {{ return([
        "(" ~ both ~ " >> 68)::bigint", "((" ~ both ~ " >> 8) & " ~ (2 ** 60 - 1) ~ ")::bigint"
    ]) }}
{% endmacro %}

{% macro default__quote_literal(value) %}
    {{ return("'" ~ value | replace("'", "''") ~ "'") }}
{% endmacro %}
