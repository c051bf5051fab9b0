{{ config(enabled=unlinked.has_estimates("experiments"), severity="warn" if unlinked.is_demo() else "error") }}
{{ unlinked.run_after_export() }}

select experiment_id, check_name, message
from {{ ref("unlinked", "experiment_health") }}
where status = 'fail'
