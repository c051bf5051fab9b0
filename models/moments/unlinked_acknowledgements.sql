{{ config(enabled=unlinked.is_enabled("experiments")) }}

{{ unlinked.select_acknowledgements(ref("unlinked", "unlinked_store")) }}
