name: shop
version: "1.0.0"
profile: shop

flags:
  send_anonymous_usage_stats: false

vars:
  unlinked_inputs:
    experiments: experiments
    variants: variants
    metrics: metrics
    assignments: assignments
    events: events
  unlinked_export_path: exports

seeds:
  shop:
    # Otherwise dbt reloads a seed by position, and reordered columns trade places.
    +full_refresh: true
    # The fast loader fails on spaces after commas, blank lines and mixed line endings.
    +fast: false
