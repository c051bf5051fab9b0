# The public macros. Every other macro may change in any release.
macros:
  - name: purge
    description: Deletes the events that are counted and no longer needed, verifies the delete and logs it.
  - name: purge_assignments
    description: Deletes repeated exposures, and the assignments of closed experiments.
  - name: plan_purge
    description: Plans a purge from the current definitions, for `purge_partitions`.
  - name: purge_partitions
    description: Verifies and logs a delete that you implement, such as the example's of files.
  - name: is_selected_row
    description: The predicate for the rows that `purge_partitions` asks your delete to remove.
  - name: backup
    description: Writes the state to Parquet. It never replaces a fuller backup.
  - name: restore
    description: Replaces the state with a backup.
  - name: publish
    description: Copies the results and a backup to the PostgreSQL schema of `unlinked_publish_to`, as each run does.
  - name: acknowledge
    description: Accepts a known incident, so that its day is rolled. `status` keeps the caveat.
  - name: restate_day
    description: Rolls a stored day and the later ones again.
  - name: restart_metric
    description: Deletes one metric's sums, so that it is measured under its declared definition.
  - name: drop_segments
    description: Deletes the sums of the columns that were removed from `segment_by`.
  - name: drop_experiment
    description: Deletes one experiment's moments for good.
  - name: list_keys
    description: Says which keys of the ring can be deleted.
  - name: export_results
    description: Writes the results as Parquet.
  - name: unit_cluster
    description: SQL for a unit's cluster. Its result is a per-unit hash, so don't store it.
  - name: unit_weight
    description: SQL for a unit's weight in one subset. Its result is a per-unit hash, so don't store it.
  - name: key_ring
    description: SQL for the key ring, which the engine looks up.
