{#
    Parsers for the cells of the definition inputs. Each takes a SQL expression of trimmed text, and
    returns an expression that can't fail and is null for text that it can't read.
#}
{# A definition input's rows as trimmed text, without its empty rows. #}
{% macro select_text_rows(role, required, optional) %}
    {% set input = unlinked.get_typed_input(role, required, optional) %}
    {% do unlinked.warn_unknown_columns(role, input.columns, required + optional) %}
    {% set present = [] %}
    select *
    from
        (
            select
                {% for name in required + optional %}
                    {% if input.columns[name].type == "absent" %} {{ input.columns[name].sql }}
                    {% else %}
                        {% do present.append(name) %} {{ unlinked.trim_to_null(input.columns[name]) }}
                    {% endif %} as {{ name }}{{ "," if not loop.last }}
                {% endfor %}
            from {{ input["from"] }}
        ) as cells
    where coalesce({{ (present or required) | join(", ") }}) is not null
{% endmacro %}

{# The first match of a regular expression, or of one of its groups. Empty if there is none. #}
{% macro extract_match(text, pattern, group=0) %}
    {{ return("regexp_extract(" ~ text ~ ", " ~ unlinked.quote_literal(pattern) ~ ", " ~ group ~ ")") }}
{% endmacro %}

{% macro extract_matches(text, pattern) %}
    {{ return("regexp_extract_all(" ~ text ~ ", " ~ unlinked.quote_literal(pattern) ~ ", 0)") }}
{% endmacro %}

{# "Active days" is active_days. #}
{% macro parse_keyword(text) %}
    {{ return(unlinked.replace_all("lower(" ~ text ~ ")", "[ -]+", "_")) }}
{% endmacro %}

{# The SQL counterpart of normalize_header. #}
{% macro parse_column_name(text) %}
    {{ return(unlinked.replace_all("lower(" ~ text ~ ")", " +", "_")) }}
{% endmacro %}

{# A `|` list without padding or empty items. #}
{% macro parse_list(text) %}
    {{ return("nullif(trim(both '|' from " ~ unlinked.replace_all(text, " *[|][| ]*", "|") ~ "), '')") }}
{% endmacro %}

{# The number of items in the result of parse_list. #}
{% macro count_list_items(list) %}
    {{ return("coalesce(length(" ~ list ~ ") - length(replace(" ~ list ~ ", '|', '')) + 1, 0)") }}
{% endmacro %}

{#
    A date that can be read only one way: year first, or with the month's name. A time of day may
    follow only if it is midnight, as in a timestamp column that holds dates.
#}
{% macro parse_date(text) %}
    {% set midnight = "([ T](0?0:00(:00([.]0+)?)?|12:00(:00)? AM) ?(Z|UTC|[+]00(:?00)?)?)?" %}
    {% set months = "'jan feb mar apr may jun jul aug sep oct nov dec'" %}
    {% set month_position = "instr(" ~ months ~ ", " ~ unlinked.extract_match("lower(" ~ text ~ ")", "[a-z]{3}") ~ ")" %}
    {% set year_first = unlinked.extract_match(text, "^([0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2})" ~ midnight ~ "$", 1) %}
    try_cast(
        case
            when {{ unlinked.matches_pattern(text, "[0-9]{8}") }}
            then concat_ws('-', left({{ text }}, 4), substr({{ text }}, 5, 2), right({{ text }}, 2))
            when
                {{ unlinked.matches_pattern(text, "(?i)([0-9]{1,2}[-., ]+[a-z]{3,}|[a-z]{3,}[-., ]+[0-9]{1,2})[-., ]+[0-9]{4}") }}
            then
                concat_ws(
                    '-',
                    right({{ text }}, 4),
                    {{ unlinked.divide_integers(month_position ~ " + 3", 4) }},
                    {{ unlinked.extract_match(text, "[0-9]+") }}
                )
            else translate({{ year_first }}, '/.', '--')
        end as date
    )
{% endmacro %}

{# A number typed as 0.25, 1/4 or 25%, below 1e18 in magnitude. #}
{% macro parse_number(text) %}
    {% set number -%}
        try_cast(trim({{ unlinked.extract_match(text, "^([^/%]*)(%|/[^/%]+)?$", 1) }}) as double) / case
            when right({{ text }}, 1) = '%' then 100
            when {{ text }} like '%/%' then nullif(try_cast(trim(split_part({{ text }}, '/', 2)) as double), 0)
            else 1
        end
    {%- endset %}
    case when abs({{ number }}) < 1e18 then {{ number }} end
{% endmacro %}

{% macro parse_integer(text) %}
    case
        when try_cast({{ text }} as double) % 1 = 0
        then try_cast(try_cast({{ text }} as double) as int)
    end
{% endmacro %}

{# Whether a relative change was read. A bare 2 was probably meant as 2%, so 100% or more needs its sign. #}
{% macro is_relative_change(text, number) %}
    {{ return("coalesce(" ~ number ~ " >= 0 and (" ~ number ~ " < 1 or right(" ~ text ~ ", 1) = '%'), false)") }}
{% endmacro %}

{# A duration such as 30m, -1.5h or 7 days, in microseconds. Only 0 needs no unit, and `M` could be months. #}
{% macro parse_duration(text) %}
    {% set pattern = "^([-+]?[0-9]{1,9}(?:[.][0-9]+)?) *([A-Za-z]*)$" %}
    {% set unit_seconds = {
        "s|secs?|seconds?": 1,
        "(?-i:m)|mins?|minutes?": 60,
        "h|hrs?|hours?": 3600,
        "d|days?": 86400,
        "w|weeks?": 604800,
    } %}
    try_cast(
        round(
            try_cast({{ unlinked.extract_match(text, pattern, 1) }} as double)
            * 1e6
            * case
                when {{ text }} = '0'
                then 0
                {% for unit, seconds in unit_seconds.items() %}
                    when {{ unlinked.matches_pattern(text, "(?i).*[0-9] *(" ~ unit ~ ")") }}
                    then {{ seconds }}
                {% endfor %}
            end
        ) as bigint
    )
{% endmacro %}

{% macro list_powers_of_two(lowest, highest) %}
    {% set powers = [] %}
    {% for exponent in range(31) if lowest <= 2 ** exponent <= highest %}
        {% do powers.append(2 ** exponent) %}
    {% endfor %}
    {{ return(powers) }}
{% endmacro %}
