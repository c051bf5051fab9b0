{# Accepts the uneven split of the demo's `delivery_dates`, unless an earlier `make demo` has. #}
{% macro acknowledge_demo_incident() %}
    {% if unlinked.is_demo() and not unlinked.count_rows(ref("unlinked", "unlinked_acknowledgements")) %}
        {% do unlinked.acknowledge("sample_ratio", "delivery_dates", note="the flag was set to 47% by mistake") %}
    {% endif %}
{% endmacro %}
