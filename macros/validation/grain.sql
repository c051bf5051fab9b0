{#
    The one uniqueness test: the keys that occur more than once. It is a macro, because a generic test in the
    package's YAML would read the host's model of the same name.
#}
{% macro select_duplicate_keys(model_name, key_columns, condition="true") %}
    select
        '{{ model_name }}' as model_name,
        concat_ws(', ', {{ key_columns | join(", ") }}) as key_values,
        count(*) as row_count
    from {{ ref("unlinked", model_name) }}
    where {{ condition }}
    group by {{ key_columns | join(", ") }}
    having count(*) > 1
{% endmacro %}
