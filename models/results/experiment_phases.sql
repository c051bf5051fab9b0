{{ config(enabled=unlinked.has_estimates("experiments")) }}

select
    variants.experiment_id,
    cast(variants.phase as integer) as phase,
    timezone(
        experiments.timezone, make_timestamptz(variants.phase_start_micros)
    ) as phase_starts_at,
    variants.variant,
    variants.allocation
from {{ ref("unlinked", "unlinked_variants") }} as variants
inner join {{ ref("unlinked", "unlinked_experiments") }} as experiments using (experiment_id)
where variants.validation_error is null
