{{ config(enabled=unlinked.is_enabled("experiments")) }}

-- moment_id stands for the experiment, metric, period and population.
{% for cell in ["cluster", "subset"] %}
    {{ unlinked.select_duplicate_keys(cell ~ "_moments", ["moment_id", cell]) }}
    union all
{% endfor %}
{{ unlinked.select_duplicate_keys(
    "unlinked_ledger", ["kind", "batch_date"] + unlinked.get_moment_key(), "kind not in ('source', 'acknowledgement', 'definition')"
) }}
