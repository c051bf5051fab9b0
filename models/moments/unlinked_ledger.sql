{{ config(enabled=unlinked.is_enabled("experiments")) }}

{% set definitions = {"enrollment": unlinked.get_experiment_fields(), "ledger": unlinked.get_metric_spec_fields()} %}
{% set array_types = [unlinked.get_array_type("double"), unlinked.get_array_type("bigint")] if execute else [] %}
select
    format_version,
    {% for name, type in unlinked.get_store_columns().items() if type not in array_types %}
        {{ name }},
    {% endfor %}
    case
        kind
        {% for kind, fields in definitions.items() %}
            when '{{ kind }}'
            then
                concat_ws(
                    '; '
                    {% for name in fields %}
                        , '{{ name }}=' || {{ unlinked.cast_text(name) }}
                    {% endfor %}
                )
        {% endfor %}
        else timezone
    end as definition
from {{ ref("unlinked", "unlinked_store") }}
