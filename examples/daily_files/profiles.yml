shop:
  target: local
  outputs:
    local:
      type: duckdb
      path: shop.duckdb
      config_options:
        # Lets BI tools with DuckDB 1.4 or later open the file.
        storage_compatibility_version: v1.4.0
      plugins:
        - module: unlinked.key_plugin
      settings:
        temp_directory: ""
