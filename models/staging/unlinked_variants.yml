models:
  - name: unlinked_variants
    description: >
      The `variants` input, typed. One row per arm and phase, including the phases in which an arm
      enrolls no units.
    columns:
      - name: experiment_id
        description: The experiment's name.
      - name: variant
        description: The arm's name.
      - name: phase
        description: The phase's index in order of start, from 0.
      - name: phase_start_micros
        description: When the phase starts, in microseconds since 1970 UTC. Null for phase 0.
      - name: is_control
        description: True for the control arm, in every phase.
      - name: allocation
        description: The arm's planned share of the phase's units. A phase's shares sum to 1.
      - name: validation_error
        description: Why the experiment can't be rolled, with the fix. Null if the row is valid.
