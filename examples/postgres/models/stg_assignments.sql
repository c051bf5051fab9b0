select experiment_id, user_id as unit_id, variant, assigned_at, loaded_at
from {{ source("app", "exposures") }}
