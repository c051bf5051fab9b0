{{ config(enabled=unlinked.has_estimates("experiments")) }}

-- The columns are those of the contract, in _results.yml.
select {{ model.columns | join(", ") }}
from {{ ref("unlinked", "unlinked_readout") }}
where kind = 'result' and segment_name = 'all'
