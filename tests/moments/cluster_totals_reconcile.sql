{{ config(enabled=unlinked.is_enabled("experiments")) }}

-- The records hold every event that a batch attributed and did not withhold. Their cells add up to
-- them, within one rounding base a cluster, and count every unit.
with
    ledger as (select * from {{ ref("unlinked", "unlinked_ledger") }}),

    cells as (
        select moment_id, sum(total) as total, sum(abs(total)) as scale, sum(units) as units
        from {{ ref("unlinked", "cluster_moments") }}
        group by moment_id
    ),

    differences as (
        select experiment_id, metric, batch_date, events_attributed - events_withheld as difference
        from ledger
        where kind = 'ledger'
        union all
        select experiment_id, metric, batch_date, - events
        from ledger
        where period = 'outcome' and segment_name = 'all'
    )

select experiment_id, metric, batch_date
from differences
group by experiment_id, metric, batch_date
having sum(difference) <> 0

union all
select experiment_id, metric, batch_date
from ledger
left join cells on ledger.moment_id = cells.moment_id
where
    abs(coalesce(cells.total, 0) - ledger.total)
    > coalesce(rounding_base, 0) * clusters + 1e-9 * coalesce(scale, 0)

union all
select experiment_id, null, max(batch_date)
from ledger
left join cells on ledger.moment_id = cells.moment_id
where kind = 'enrolment'
group by experiment_id, variant, phase, segment_name, segment_value
having
    max(clusters) is not null
    and abs(coalesce(sum(cells.units), 0) - max(ledger.units))
    > sum(case when hash_version = 1 then departed_units else 0 end)
