-- Add any segment columns to this list.
{{ config(materialized="view") }}
{{ read_day_files("data/assignments", ["experiment_id", "unit_id", "variant", "assigned_at"]) }}
