{{ config(enabled=unlinked.is_enabled("experiments"), materialized="view") }}

{{ unlinked.select_acknowledgements(ref("unlinked", "unlinked_store")) }}
