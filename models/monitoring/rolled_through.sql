{{ config(enabled=unlinked.is_enabled("experiments")) }}

select
    case
        when count(deletable_through_date) = count(*) then min(deletable_through_date)
    end as rolled_through
from ({{ unlinked.select_retention_status(ref("unlinked", "unlinked_store")) }}) as statuses
where is_events
