{{ config(enabled=unlinked.is_enabled("experiments")) }}

select
    event_name,
    deletable_through_date,
    overdue_days,
    retention_reason,
    retention_days,
    overdue_severity
from ({{ unlinked.select_retention_status(ref("unlinked", "unlinked_store")) }}) as statuses
