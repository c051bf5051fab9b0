-- A view, because a table would copy unit ids into the warehouse.
{{ config(materialized="view") }}

select *
from ({{ read_day_files("data/events", ["unit_id", "event_name", "value", "occurred_at"]) }})
where
    filename not in (
        select filename
        from ({{ select_day_files("data/events") }})
        semi join {{ ref("purged_files") }} using (filename, size, last_modified)
    )
