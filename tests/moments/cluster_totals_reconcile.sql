{{ config(enabled=unlinked.is_enabled("experiments")) }}

-- The running sums hold every event that was attributed and not withheld. Their cells add up to
-- them within eight standard deviations of the noise, and count every unit.
with
    ledger as (select * from {{ ref("unlinked", "unlinked_ledger") }}),

    cells as (select * from {{ ref("unlinked", "cluster_moments") }}),

    differences as (
        select experiment_id, metric, events_attributed - events_withheld as difference
        from ledger
        where kind = 'ledger'
        union all
        select experiment_id, metric, - events
        from ledger
        where period = 'outcome' and segment_name = 'all'
        union all
        select experiment_id, null, newcomers
        from ledger
        where kind = 'enrollment' and hash_version > 1
        union all
        select experiment_id, null, - units
        from cells
        where
            metric is null
            and experiment_id in (select experiment_id from ledger where hash_version > 1)
    )

select experiment_id, metric
from differences
group by experiment_id, metric
having sum(difference) <> 0

union all
select experiment_id, metric
from ledger
inner join
    (
        select moment_id, sum(total) as cell_total, sum(abs(total)) as scale
        from cells
        group by moment_id
    ) as sums using (moment_id)
where
    -- A migrated experiment's cells were rounded, and a quantile's are not amounts.
    quantile_level is null
    and experiment_id not in (select experiment_id from ledger where pooled_deviation is not null)
    and abs(cell_total - total) > 8 * sqrt((clusters + 1) * noise_variance) + 1e-9 * scale
