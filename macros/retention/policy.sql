{# unlinked_event_retention_days as a map from event name to days, with the key "default". #}
{% macro get_retention_policy() %}
    {% set given = unlinked.get_setting("event_retention_days") %}
    {% set policy = {"default": 1} %}
    {% for name, days in (given if given is mapping else {"default": given}).items() %}
        {% if not (days | string | trim).isdigit() or not 1 <= days | int <= 36500 %}
            {% do unlinked.raise_error(
                "unlinked_event_retention_days is '" ~ days ~ "' for " ~ name ~ ". Give a whole number of days from 1 to 36500, "
                ~ "or a map such as {default: 2, purchase: 90}."
            ) %}
        {% endif %}
        {% do policy.update({name | string: days | int}) %}
    {% endfor %}
    {{ return(policy) }}
{% endmacro %}

{# How many days of an event name the source may hold, in SQL. #}
{% macro get_retention_days(event_name) %}
    {% set policy = unlinked.get_retention_policy() %}
    {% set cases = [] %}
    {% for name, days in policy.items() if name != "default" %}
        {% do cases.append("when " ~ unlinked.quote_literal(name) ~ " then " ~ days) %}
    {% endfor %}
    {{ return("case " ~ event_name ~ " " ~ cases | join(" ") ~ " else " ~ policy.default ~ " end" if cases else policy.default | string) }}
{% endmacro %}
