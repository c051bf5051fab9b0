{{ config(enabled=unlinked.is_enabled("experiments")) }}

-- It is built with the other views of {{ ref("unlinked", "unlinked_store") }}.
{{ unlinked.select_checks() }}
