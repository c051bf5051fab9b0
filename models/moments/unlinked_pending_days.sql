{{ config(enabled=unlinked.is_enabled("experiments"), materialized="view") }}

{{ unlinked.select_pending_days(ref("unlinked", "unlinked_store")) }}
