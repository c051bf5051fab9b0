# The demo's profile. Its key is public, so every other project refuses it.
unlinked:
  target: demo
  outputs:
    demo:
      type: duckdb
      path: "{{ env_var('UNLINKED_DEMO_DATABASE', 'demo.duckdb') }}"
      threads: 1
      config_options:
        storage_compatibility_version: v1.4.0
      settings:
        variable unlinked_keys: unlinked-demo-key-public-never-use-it-for-real-data
        temp_directory: ""
