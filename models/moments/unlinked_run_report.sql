{{ config(enabled=unlinked.is_enabled("experiments")) }}

select experiment_id, metric, check_name, is_hold, from_date, value, message
from {{ unlinked.get_suffixed_relation(ref("unlinked", "unlinked_store"), "report") }}
