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
    assignments: stg_assignments
    events: stg_events
  unlinked_publish_to: shop.experiments

seeds:
  shop:
    +full_refresh: true
    +fast: false
