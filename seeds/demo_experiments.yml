seeds:
  - name: demo_experiments
    description: >
      Synthetic experiments on the same units: a winner, a broken guardrail, a ramp that is still
      running, a sample-ratio mismatch, an A/A test with declared `clusters` and `subsets`, a target
      that is out of reach, an accepted incident, and an experiment that has not started.
    config: &demo
      enabled: "{{ project_name == 'unlinked' }}"
      full_refresh: true
      fast: false
  - name: demo_variants
    description: The demo's arms and their allocations. `free_shipping` has two phases.
    config: *demo
  - name: demo_metrics
    description: The demo's metrics. `padded_basket` is a randomized answer used as an outcome.
    config: *demo
