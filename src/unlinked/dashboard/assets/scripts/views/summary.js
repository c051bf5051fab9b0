// The opening of the report: what was tested and when, the decision, the changes and the caveats.

import { renderCard, renderHelp, renderTable } from "scripts/components.js";
import { groupRows } from "scripts/data.js";
import { html } from "scripts/dom.js";
import {
  formatDate,
  formatIdentifier,
  formatPeriod,
  formatSetting,
  formatStatus,
} from "scripts/format.js";
import { getDecisionLabel, renderLabel, TRUST_STATES } from "scripts/labels.js";
import { getPrimaryRows } from "scripts/metrics.js";

const FIELD_TITLES = {
  alpha: "Allowed chance of error",
  description: "Hypothesis",
  ends_on: "Last day",
  enrollment_ends_on: "Last day of enrollment",
  goal_metrics: "Goals",
  guardrail_metrics: "Guardrails",
  min_days: "Days before a decision",
  non_inferiority_margin: "Margin",
  starts_on: "First day",
};

export function renderSummary({ experiment, decisions, detail }) {
  const { enrollment_ends_on: enrollmentEnd, as_of_date: lastDate } = experiment;
  const renderDecision = (row) =>
    html.p(
      html.strong(`${row.variant}: `),
      renderLabel(getDecisionLabel(row)),
      `. ${row.decision_reason} ${row.outlook ?? ""}`,
    );
  const entries = {
    Hypothesis: experiment.description ?? "None was recorded.",
    Dates: [
      formatPeriod(experiment),
      enrollmentEnd && `, with enrollment until ${formatDate(enrollmentEnd)}`,
      lastDate && `. Data through ${formatDate(lastDate)}`,
      ".",
    ],
    "Target lift": formatSetting(experiment.target_lift),
    Decision:
      decisions.length > 0 ? decisions.map(renderDecision) : "There is no variant to judge.",
    "Data health": renderLabel(TRUST_STATES[experiment.trust_state]),
    Caveats: renderCaveats(experiment, getPrimaryRows(detail)),
  };
  return [
    html.div(
      { class: "toolbar" },
      html.h2("Summary"),
      html.button({ class: "action screen-only", onclick: () => print() }, "Print or save as PDF"),
    ),
    renderCard(
      html.dl(Object.entries(entries).map(([title, value]) => [html.dt(title), html.dd(value)])),
    ),
    html.h2("Changes since the start"),
    detail.changes.length > 0 ? renderChanges(detail.changes) : renderHelp("None is recorded."),
  ];
}

function renderCaveats(experiment, rows) {
  const describeGroup = (group) => {
    const names = [...new Set(group.map((row) => row.metric))].join(", ");
    return `${group.length === rows.length ? "Every metric" : names}: ${formatStatus(group[0].status)}.`;
  };
  const caveats = [
    experiment.trust_reason,
    experiment.known_issues,
    ...groupRows(
      rows.filter((row) => row.status !== "ok"),
      "status",
    ).map(describeGroup),
  ].filter(Boolean);
  return caveats.length > 0 ? caveats.map((caveat) => html.p(caveat)) : "None.";
}

function renderChanges(changes) {
  const describeField = ({ field_name: name, metric }) =>
    (FIELD_TITLES[name] ?? formatIdentifier(name)) +
    (metric === null || name === "metric" ? "" : ` of ${metric}`);
  const createValueRenderer = (column) => (change) =>
    (change.field_name.endsWith("_metrics")
      ? change[column]?.replaceAll("|", ", ")
      : change[column]) ?? "none";
  const columns = [
    { title: "What changed", kind: "wide", render: describeField },
    { title: "Date", kind: "wide", render: (change) => formatDate(change.changed_on) },
    { title: "Before", render: createValueRenderer("old_value") },
    { title: "After", render: createValueRenderer("new_value") },
  ];
  return renderCard(renderTable({ label: "Changes", columns, rows: changes }));
}
