// Each variant's decision, and its metrics by role.

import {
  createCaveats,
  renderCard,
  renderDetailText,
  renderEstimate,
  renderHelp,
  renderTable,
} from "scripts/components.js";
import { groupRows, index } from "scripts/data.js";
import { html } from "scripts/dom.js";
import { formatNumber, formatSetting } from "scripts/format.js";
import { createPlotColumn } from "scripts/interval-plot.js";
import { DECISIONS, describeDaysRemaining, renderLabel, VERDICTS } from "scripts/labels.js";
import {
  createFormatters,
  describeMeasure,
  getEffectInterval,
  getLiftInterval,
  getMarginLift,
  getPrimaryRows,
} from "scripts/metrics.js";
import { buildUrl } from "scripts/routes.js";
import { LIFT_AXIS } from "scripts/scale.js";
import { renderTerm } from "scripts/terms.js";

const ROLE_TITLES = { goal: "Goals", guardrail: "Guardrails", secondary: "Other metrics" };

export function renderResults({ experiment, detail }) {
  const rows = getPrimaryRows(detail);
  if (rows.length === 0) {
    const link = (view, text) =>
      html.a({ href: buildUrl("experiment", experiment.experiment_id, { view }) }, text);
    return [
      html.h2("No results yet"),
      experiment.failure_count === 0 && html.p(experiment.health_message),
      renderHelp(
        "No variant has been compared with a control. See the ",
        link("health", "health checks"),
        " for the cause, and ",
        link("methods", "each arm's totals"),
        ".",
      ),
    ];
  }
  const decisions = index.decisions.filter((row) => row.experiment_id === experiment.experiment_id);
  return groupRows(rows, "variant").map((variantRows) =>
    renderVariant(
      variantRows,
      decisions.find((row) => row.variant === variantRows[0].variant),
    ),
  );
}

function renderVariant(rows, decision) {
  const [{ variant, control_variant: control, alpha }] = rows;
  const formatMax = (column) => formatNumber(Math.max(...rows.map((row) => row[column])));
  return html.section(
    html.h2(variant, html.span({ class: "subtle" }, " against "), control),
    decision && renderDecision(decision),
    renderHelp(
      `${formatMax("treatment_units")} `,
      renderTerm("unit", "units"),
      ` in ${variant} and ${formatMax("control_units")} in ${control}. Parentheses and bars show the `,
      renderTerm("interval", `${formatSetting(1 - alpha)} interval`),
      " that the decision uses.",
    ),
    groupRows(rows, "metric_role").map(renderRole),
  );
}

function renderDecision(decision) {
  const label = DECISIONS[decision.decision];
  const daysRemaining = describeDaysRemaining(decision);
  return html.div(
    { class: `decision ${label.tone}` },
    renderLabel(label),
    html.p(decision.decision_reason),
    daysRemaining &&
      html.p({ class: "remaining" }, renderTerm("remaining"), `: ${daysRemaining.toLowerCase()}`),
  );
}

function renderRole(rows) {
  const title = ROLE_TITLES[rows[0].metric_role];
  const caveats = createCaveats(rows);
  const renderMean = (column) => (row) => createFormatters(row).formatMean(row[column]);
  const getPlotInterval = (row) => ({
    ...getLiftInterval(row),
    tone: VERDICTS[row.verdict].tone,
    reference: getMarginLift(row),
  });
  const columns = [
    {
      title: "Metric",
      kind: "wide",
      render: (row) => [row.metric, caveats.renderMarker(row), renderMetricDetail(row)],
    },
    { title: "Control", kind: "number", render: renderMean("control_mean") },
    { title: "Variant", kind: "number", render: renderMean("treatment_mean") },
    {
      title: "Difference",
      term: "difference",
      kind: "number range",
      render: (row) => renderEffect(row, row),
    },
    { title: "Lift", term: "lift", kind: "number range", render: (row) => renderLift(row, row) },
    createPlotColumn(rows, getPlotInterval, LIFT_AXIS),
    {
      title: "Verdict",
      term: "verdict",
      kind: "verdict",
      render: (row) => renderLabel(VERDICTS[row.verdict]),
    },
  ];
  return renderCard(
    html.h3(title),
    renderTable({ label: `${title} of ${rows[0].variant}`, kind: "results", columns, rows }),
    caveats.notes,
  );
}

function renderMetricDetail(row) {
  return renderDetailText(
    describeMeasure(row),
    row.is_inverted && " · lower is better",
    row.margin !== null && [" · ", renderTerm("margin", `margin ${formatSetting(row.margin)}`)],
    row.completed_window_fraction !== null &&
      row.completed_window_fraction < 1 && [
        " · ",
        renderTerm("window", `${Math.floor(100 * row.completed_window_fraction)}% complete`),
      ],
  );
}

/** The difference in `row`, formatted as for the primary row `metric`. */
export function renderEffect(row, metric) {
  const { formatEffect, formatEffectLimit } = createFormatters(metric);
  return renderEstimate(getEffectInterval(row), formatEffect, formatEffectLimit);
}

export function renderLift(row, metric) {
  return renderEstimate(getLiftInterval(row), createFormatters(metric).formatLift);
}
