sources:
  - name: app
    # PostgreSQL's name for the database is also its alias in DuckDB, so this serves both targets.
    database: shop
    schema: raw
    tables:
      - name: events
      - name: exposures
