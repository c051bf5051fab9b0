{{ config(enabled=unlinked.is_enabled("experiments")) }} {{ unlinked.select_cluster_weights() }}
