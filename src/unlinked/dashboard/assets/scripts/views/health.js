// An experiment's health checks, failures first.

import { renderCard, renderHelp, renderTable } from "scripts/components.js";
import { html } from "scripts/dom.js";
import { CHECK_STATUSES, renderLabel } from "scripts/labels.js";
import { renderTerm } from "scripts/terms.js";

export function renderHealth({ detail: { checks } }) {
  const passCount = checks.filter((check) => check.status === "pass").length;
  const columns = [
    { title: "Check", render: (check) => check.check_name },
    {
      title: "Status",
      kind: "status",
      render: (check) => renderLabel(CHECK_STATUSES[check.status]),
    },
    { title: "Finding", kind: "wide", render: (check) => check.message },
  ];
  return [
    html.h2("Health"),
    renderHelp(`${passCount} of ${checks.length} `, renderTerm("health", "checks"), " pass."),
    renderCard(renderTable({ label: "Health checks", kind: "checks", columns, rows: checks })),
  ];
}
