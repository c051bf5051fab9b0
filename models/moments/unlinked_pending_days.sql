{{ config(enabled=unlinked.is_enabled("experiments")) }}

{{ unlinked.select_pending_days(ref("unlinked", "unlinked_store")) }}
