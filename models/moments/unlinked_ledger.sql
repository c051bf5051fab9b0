{{ config(enabled=unlinked.is_enabled("experiments"), materialized="view") }}

{% set definitions = {"enrolment": unlinked.get_experiment_fields(), "ledger": unlinked.get_metric_spec_fields()} %}
select
    format_version,
    write_id,
    {% for name in unlinked.get_store_columns() if not name.endswith("_cells") %}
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
from {{ unlinked.get_whole_records(ref("unlinked", "unlinked_store")) }}
