models:
  - name: demo_units
    description: Synthetic shoppers, each with a lasting visit rate and order size, and an arm in every experiment.
  - name: demo_assignments
    description: The demo's exposures, through 2026-03-22. One arm of `cart_reminder` loses 15% of them.
  - name: demo_events
    description: >
      Four weeks of synthetic events with known effects, through 2026-03-22. A view, so no
      unit-level row is stored.
