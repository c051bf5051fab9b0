select user_id as unit_id, name as event_name, amount as value, occurred_at, loaded_at
from {{ source("app", "events") }}
