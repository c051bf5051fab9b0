{{ config(enabled=unlinked.is_enabled("experiments"), materialized="view") }}

{{ unlinked.select_cluster_weights() }}
