{{ config(enabled=unlinked.is_enabled("experiments") and not unlinked.is_demo(), severity="warn") }}

select event_name, overdue_days, retention_reason
from {{ ref("unlinked", "event_retention_status") }}
where overdue_severity = 'warning'
