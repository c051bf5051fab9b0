-- Only purge_files adds rows. The events view leaves these files out, and purge.py deletes them.
{{ config(materialized="incremental", incremental_strategy="append", full_refresh=false) }}

select *
from ({{ select_day_files("data/events") }})
where false
