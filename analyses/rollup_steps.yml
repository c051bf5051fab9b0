analyses:
  - name: rollup_steps
    description: >
      The SQL of each step of the roll-up, for one day of your inputs and metrics. Compile it after a
      run, and read it under `target/compiled`.
