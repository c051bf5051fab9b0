{#
    The roll-up counts time in integers: microseconds since 1970, and local days since 1970.
    `utc_offsets` lists the offsets of unlinked_timezone, newest first, so that a row's day is integer
    arithmetic. That is many times faster than the engines' zone conversions. All zone data comes
    from pytz, so the engines agree with each other, and with `yesterday`.
#}
{% macro get_day_micros() %} {{ return(86400000000) }} {% endmacro %}

{% macro get_timezone() %}
    {% set zone = unlinked.get_setting("timezone") | string %}
    {% if zone not in modules.pytz.all_timezones_set %}
        {% do unlinked.validate_known_names([zone], modules.pytz.common_timezones, "a zone for unlinked_timezone") %}
    {% endif %}
    {{ return(zone) }}
{% endmacro %}

{% macro get_day_number(date) %} {{ return(date.toordinal() - 719163) }} {% endmacro %}
{% macro format_day(day) %}
    {{ return(modules.datetime.date.fromordinal(day + 719163).isoformat()) }}
{% endmacro %}

{% macro parse_day(value, label) %}
    {% set parts = modules.re.fullmatch("(\\d{4})-(0[1-9]|1[0-2])-([0-3]\\d)", value | string | trim) %}
    {% if parts and parts[1] | int >= 1970 %}
        {% set day = unlinked.get_day_number(modules.datetime.date(parts[1] | int, parts[2] | int, 1)) + parts[3] | int - 1 %}
        {% if unlinked.format_day(day) == parts[0] %} {{ return(day) }} {% endif %}
    {% endif %}
    {% do unlinked.raise_error(label ~ " is '" ~ value ~ "'. Give a date as YYYY-MM-DD.") %}
{% endmacro %}

{# Yesterday in unlinked_timezone. #}
{% macro get_yesterday() %}
    {{ return(unlinked.get_day_number(modules.datetime.datetime.now(modules.pytz.timezone(unlinked.get_timezone()))) - 1) }}
{% endmacro %}

{# The last day that may be rolled. #}
{% macro get_through_day() %}
    {% set through = unlinked.get_setting("through") %}
    {% if not through %} {{ return(unlinked.get_yesterday()) }} {% endif %}
    {{ return([unlinked.parse_day(through, "unlinked_through"), unlinked.get_yesterday()] | min) }}
{% endmacro %}

{#
    The offsets from 2000 until next year. Each has `offset_micros`, `first_day` (the first day whose
    start it gives) and `start_micros` (the first instant whose day it gives). A day starts at its
    first midnight. pytz keeps its transitions private, so they are found by bisecting each fortnight.
#}
{% macro get_utc_offsets() %}
    {% set zone = modules.pytz.timezone(unlinked.get_timezone()) %}
    {% set to_local = modules.datetime.datetime.fromtimestamp %}
    {% set start, step = 946684800, 14 * 86400 %}
    {% set search = namespace(offset=to_local(start, zone).utcoffset(), last_second=0) %}
    {% set offsets = [{"first_day": 0, "start_micros": 0, "offset_micros": search.offset.total_seconds() | int * 1000000}] %}
    {% set end = start if zone.zone == "UTC" else (unlinked.get_yesterday() + 400) * 86400 %}
    {% for second in range(start + step, end, step) if to_local(second, zone).utcoffset() != to_local(second - step, zone).utcoffset() %}
        {% set search.last_second = second - step %}
        {% for bit in range(14, -1, -1) %}
            {% set candidate = search.last_second + 60 * 2 ** bit %}
            {% if candidate < second and to_local(candidate, zone).utcoffset() == search.offset %}
                {% set search.last_second = candidate %}
            {% endif %}
        {% endfor %}
        {% set transition = search.last_second + 60 %}
        {% set before = search.offset.total_seconds() | int %}
        {% set search.offset = to_local(second, zone).utcoffset() %}
        {% set after = search.offset.total_seconds() | int %}
        {# A clock that is set back at midnight has not reached the next day. #}
        {% set last_day = (transition + before - (1 if after < before else 0)) // 86400 %}
        {% do offsets.insert(0, {
            "first_day": last_day + 1,
            "start_micros": ([transition, last_day * 86400 - after] | max) * 1000000,
            "offset_micros": after * 1000000,
        }) %}
    {% endfor %}
    {{ return(offsets) }}
{% endmacro %}

{# The instant at which a day, given as a number, starts. #}
{% macro get_day_start_micros(utc_offsets, day) %}
    {% set offset = utc_offsets | selectattr("first_day", "le", day) | first | default(utc_offsets[-1]) %}
    {{ return(day * unlinked.get_day_micros() - offset.offset_micros) }}
{% endmacro %}

{# The instant at which a day, given as a SQL expression, starts. #}
{% macro convert_day_to_micros(utc_offsets, day) %}
    {{ return(
        "(cast(" ~ day ~ " as bigint) * " ~ unlinked.get_day_micros()
        ~ unlinked.render_utc_offset(utc_offsets, " - ", day, "first_day") ~ ")"
    ) }}
{% endmacro %}

{# An instant's local day. #}
{% macro convert_micros_to_day(utc_offsets, instant) %}
    {% set local = instant ~ unlinked.render_utc_offset(utc_offsets, " + ", instant, "start_micros") %}
    {{ return("cast(" ~ unlinked.divide_integers(local, unlinked.get_day_micros()) ~ " as int)") }}
{% endmacro %}

{% macro get_hour_micros() %} {{ return(3600000000) }} {% endmacro %}

{# Real hours since 1970, which start when the local clock's hours do. A day may have 23 or 25. #}
{% macro convert_micros_to_hour(utc_offsets, instant) %}
    {% set shift_micros = utc_offsets[0].offset_micros % unlinked.get_hour_micros() %}
    {{ return("cast(" ~ unlinked.divide_integers(instant ~ " + " ~ shift_micros, unlinked.get_hour_micros()) ~ " as int)") }}
{% endmacro %}

{% macro convert_hour_to_micros(utc_offsets, hour) %}
    {% set shift_micros = utc_offsets[0].offset_micros % unlinked.get_hour_micros() %}
    {{ return("(cast(" ~ hour ~ " as bigint) * " ~ unlinked.get_hour_micros() ~ " - " ~ shift_micros ~ ")") }}
{% endmacro %}

{# `operator` and the newest offset whose `field` is at most `position`. Empty in UTC. #}
{% macro render_utc_offset(utc_offsets, operator, position, field) -%}
    {%- if utc_offsets | length > 1 -%}
        {{ operator }} case
            {%- for offset in utc_offsets[:-1] %}
                when {{ position }} >= {{ offset[field] }} then {{ offset.offset_micros }}
            {%- endfor %}
            else {{ utc_offsets[-1].offset_micros }}
        end
    {%- elif utc_offsets[0].offset_micros -%} {{ operator }} ({{ utc_offsets[0].offset_micros }})
    {%- endif -%}
{%- endmacro %}
