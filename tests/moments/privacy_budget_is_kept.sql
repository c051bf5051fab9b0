{{ config(enabled=unlinked.is_enabled("experiments")) }}
{% do unlinked.run_after_export() %}

-- A closed experiment gets no more noise, so a later one over its days can spend more than
-- unlinked_privacy_rho (docs/privacy.md).
select *
from {{ ref("unlinked", "privacy_accounting") }}
where rho > {{ unlinked.get_privacy_rho() }} * (1 + 1e-6)
