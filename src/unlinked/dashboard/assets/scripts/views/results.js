// Each variant's decision, and its metrics by role.

import {
  createCaveats,
  createRangeColumn,
  renderCard,
  renderDetailText,
  renderEstimate,
  renderHelp,
  renderTable,
} from "scripts/components.js";
import { createLookup, groupRows } from "scripts/data.js";
import { html } from "scripts/dom.js";
import { formatNumber, formatSetting } from "scripts/format.js";
import { createPlotColumn } from "scripts/interval-plot.js";
import { getDecisionLabel, renderLabel, VERDICTS } from "scripts/labels.js";
import {
  createFormatters,
  describeCap,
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

const countUnits = (row) => row.control_units + row.treatment_units;

export function renderResults({ experiment, decisions, detail }) {
  const { experiment_id: id } = experiment;
  if (decisions.length === 0) {
    return [
      html.h2("No variant to compare"),
      renderHelp(
        "See ",
        html.a({ href: buildUrl("experiment", id, { view: "methods" }) }, "each arm's totals"),
        ".",
      ),
    ];
  }
  const findRows = createLookup(getPrimaryRows(detail), "variant");
  return decisions.map((decision) => {
    const rows = findRows(decision);
    const maxUnitCount = Math.max(...rows.map(countUnits));
    const createUrl = (metric) => buildUrl("experiment", id, { variant: decision.variant, metric });
    return html.section(
      html.h2(
        html.a({ href: createUrl() }, decision.variant),
        rows.length > 0 && [html.span({ class: "subtle" }, " against "), rows[0].control_variant],
      ),
      renderDecision(decision),
      rows.length > 0 && renderUnitCounts(rows),
      groupRows(rows, "metric_role").map((roleRows) =>
        renderRole(roleRows, createUrl, maxUnitCount),
      ),
    );
  });
}

function renderUnitCounts(rows) {
  const [{ variant, control_variant: control, alpha }] = rows;
  const formatMax = (column) => formatNumber(Math.max(...rows.map((row) => row[column])));
  return renderHelp(
    `${formatMax("treatment_units")} `,
    renderTerm("unit", "units"),
    ` in ${variant} and ${formatMax("control_units")} in ${control}. Parentheses and bars show the `,
    renderTerm("interval", `${formatSetting(1 - alpha)} interval`),
    " that the decision uses.",
  );
}

function renderDecision(decision) {
  const label = getDecisionLabel(decision);
  return html.div(
    { class: `decision ${label.tone}` },
    renderLabel(label),
    html.p(decision.decision_reason),
    decision.outlook &&
      html.p({ class: "outlook" }, renderTerm("outlook"), `: ${decision.outlook}`),
  );
}

function renderRole(rows, createUrl, maxUnitCount) {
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
      render: (row) => [
        html.a({ href: createUrl(row.metric) }, row.metric),
        caveats.renderMarker(row),
        renderMetricDetail(row, maxUnitCount),
      ],
    },
    { title: "Control", kind: "number", render: renderMean("control_mean") },
    { title: "Variant", kind: "number", render: renderMean("treatment_mean") },
    createRangeColumn("Difference", (row) => renderEffect(row, row), "difference"),
    createRangeColumn("Lift", (row) => renderLift(row, row), "lift"),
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

function renderMetricDetail(row, maxUnitCount) {
  return renderDetailText(
    describeMeasure(row),
    row.cap_value !== null && [" · ", renderTerm("cap", describeCap(row))],
    countUnits(row) < maxUnitCount && [
      " · ",
      renderTerm("counted", `${formatNumber(countUnits(row))} counted`),
    ],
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
