version: 2

models:
  - name: event_retention_status
    description: >
      What can be deleted from the source, and what keeps the rest. One row per declared event name,
      one for all other names, and one for each experiment's assignments.
    columns:
      - name: event_name
        data_type: string
        description: An event name, `(undeclared)`, or `(assignments of <experiment_id>)`.
      - name: deletable_through_date
        data_type: date
        description: Rows loaded on or before this date are safe to delete. Null if none is.
      - name: overdue_days
        data_type: int
        description: How many days the oldest rows are past unlinked_event_retention_days.
      - name: retention_reason
        data_type: string
        description: Why the rows are still there, and what would release them.
      - name: retention_days
        data_type: int
        description: The policy for this name. Null for assignments.
      - name: overdue_severity
        data_type: string
        description: "`ok`, `warning` or `error`, as the dbt tests report it."

  - name: rolled_through
    description: One date, which is safe for every event name.
    columns:
      - name: rolled_through
        data_type: date
        description: Events loaded on or before this date are safe to delete. Null if none is.

  - name: privacy_accounting
    description: What the stored sums spend of `unlinked_privacy_rho`. One row per event name.
    columns:
      - name: event_name
      - name: rho
        description: The most that a typical contributor's events of this name cost on any day, in zCDP.
      - name: epsilon
        description: The same as an epsilon of differential privacy, at delta = 1e-6.
      - name: record_count
        description: The running sums that events of this name can move.
