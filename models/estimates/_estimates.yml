version: 2

models:
  - name: unlinked_readout
    description: >
      Everything that is estimated from the moments, in one table: results by day, metric moments
      and health checks, told apart by `kind`. An experiment whose ledger, definitions and settings
      have not changed keeps its rows from the last run. It also keeps the results of days whose events
      are gone, which can't be computed again. Read it through the result views.
    config:
      enabled: "{{ target.type == 'duckdb' and ('experiments' in var('unlinked_inputs', {}) or (project_name == 'unlinked' and not var('unlinked_inputs', {}))) }}"
