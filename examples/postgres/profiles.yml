shop:
  target: warehouse
  outputs:
    # The shop's own models. The package's are disabled here.
    warehouse:
      type: postgres
      host: "{{ env_var('PGHOST') }}"
      port: 5432
      dbname: shop
      schema: analytics
      user: postgres
      password: "{{ env_var('DBT_ENV_SECRET_PGPASSWORD') }}"

    unlinked:
      type: duckdb
      path: "{{ env_var('SCRATCH_DIRECTORY') }}/unlinked.duckdb"
      config_options:
        extension_directory: "{{ env_var('EXTENSION_DIRECTORY') }}"
      extensions:
        - "{{ env_var('POSTGRES_EXTENSION', 'postgres') }}"
      secrets:
        - type: postgres
          name: shop
          host: "{{ env_var('PGHOST') }}"
          database: shop
          user: postgres
          password: "{{ env_var('DBT_ENV_SECRET_PGPASSWORD') }}"
      attach:
        - {path: "", type: postgres, alias: shop, secret: shop}
      plugins:
        - module: unlinked.key_plugin
      settings:
        temp_directory: ""
