// How long each event name must be kept, and whether its deletion is overdue.

import { renderCard, renderHelp, renderPageHeading, renderTable } from "scripts/components.js";
import { index } from "scripts/data.js";
import { formatCount, formatDate } from "scripts/format.js";
import { CHECK_STATUSES, renderLabel } from "scripts/labels.js";

export function renderRetention() {
  const renderOverdue = ({ overdue_days: days, overdue_severity: severity }) => {
    const status = { ok: "pass", warning: "warn", error: "fail" }[severity];
    return renderLabel({
      ...CHECK_STATUSES[status],
      text: days > 0 ? formatCount(days, "day") : "No",
    });
  };
  const columns = [
    { title: "Event name", kind: "wide", render: (row) => row.event_name },
    {
      title: "Deletable through",
      term: "deletable",
      render: (row) =>
        row.deletable_through_date === null
          ? "Nothing yet"
          : formatDate(row.deletable_through_date),
    },
    { title: "Overdue", term: "overdue", render: renderOverdue },
    { title: "Reason", kind: "wide", render: (row) => row.retention_reason },
  ];
  return [
    renderPageHeading(
      "Retention",
      "Raw events link a person to what they did. They can be deleted once they are counted and no metric needs them.",
    ),
    index.retention.length > 0
      ? renderCard(
          renderTable({
            label: "Retention by event name",
            kind: "retention",
            columns,
            rows: index.retention,
          }),
        )
      : renderHelp("No event has been counted yet."),
  ];
}
