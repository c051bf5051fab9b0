// Each metric under every method, its diagnostics, and the arms' totals.

import {
  createCaveats,
  createNumberColumn,
  createRangeColumn,
  P_VALUE_COLUMN,
  renderCard,
  renderDetailText,
  renderHelp,
  renderTable,
} from "scripts/components.js";
import { groupRows } from "scripts/data.js";
import { html } from "scripts/dom.js";
import {
  formatNumber,
  formatPercent,
  formatProbability,
  formatSignificant,
} from "scripts/format.js";
import { createPlotColumn } from "scripts/interval-plot.js";
import { renderLabel, VERDICTS } from "scripts/labels.js";
import {
  createFormatters,
  getLiftInterval,
  getMarginLift,
  getPrimaryRows,
} from "scripts/metrics.js";
import { LIFT_AXIS } from "scripts/scale.js";
import { renderTerm } from "scripts/terms.js";
import { renderLift } from "scripts/views/results.js";

const METHODS = {
  cluster: { title: "Plain", description: "the difference between the arms" },
  bootstrap: { title: "Bootstrap", description: "the plain difference, resampled" },
  regression_adjusted: { title: "Adjusted", description: "for earlier behaviour" },
  ivw: { title: "Weighted", description: "less weight on volatile units" },
};

export function renderMethods({ detail }) {
  return [
    detail.results.length > 0 && [
      html.h2("Diagnostics"),
      renderHelp(
        "From each metric's primary method. They help to judge a result, and the decision doesn't use them.",
      ),
      groupRows(getPrimaryRows(detail), "variant").map(renderDiagnostics),
      html.h2("Methods"),
      renderHelp(
        "Only the primary method gives a verdict. The others are cross-checks, so their bars stay violet even where an ",
        renderTerm("interval", "interval"),
        " misses zero.",
      ),
      groupRows(detail.results, "variant", "metric").map(renderComparison),
    ],
    html.h2("Arms"),
    renderHelp(
      "Unadjusted totals per unit. For a ratio or a mean per event, they describe its numerator.",
    ),
    detail.arms.length > 0 ? renderArms(detail.arms) : renderHelp("No arm has measurements yet."),
  ];
}

function renderDiagnostics(rows) {
  const title = `${rows[0].variant} against ${rows[0].control_variant}`;
  const createAmountRenderer = (column) => (row) =>
    createFormatters(row).formatEffect(row[column]).replace("+", "");
  const columns = [
    { title: "Metric", kind: "wide", render: (row) => row.metric },
    createNumberColumn("Chance to win", "chance_to_win", formatProbability, "chance"),
    {
      title: "Expected loss",
      term: "loss",
      kind: "number",
      render: (row) =>
        row.expected_loss > 0 && row.expected_loss < row.std_error / 100
          ? "≈ 0"
          : createAmountRenderer("expected_loss")(row),
    },
    {
      title: "Standard error",
      term: "standardError",
      kind: "number",
      render: createAmountRenderer("std_error"),
    },
    P_VALUE_COLUMN,
    createNumberColumn(
      "Detectable lift",
      "minimum_detectable_lift",
      formatPercent,
      "detectableLift",
    ),
    createNumberColumn("Privacy cost", "privacy_cost", formatPercent, "privacyCost"),
  ];
  return renderCard(
    html.h3(title),
    renderTable({ label: `Diagnostics of ${title}`, columns, rows }),
  );
}

function renderComparison(rows) {
  const [primary] = rows;
  const title = `${primary.metric} · ${primary.variant}`;
  const caveats = createCaveats(rows);
  const formatReduction = (row) => formatPercent(row.variance_reduction);
  const getPlotInterval = (row) => ({
    ...getLiftInterval(row),
    tone: row.is_primary ? VERDICTS[row.verdict].tone : "plain",
    reference: getMarginLift(row),
  });
  const columns = [
    {
      title: "Method",
      kind: "wide",
      render: (row) => [
        METHODS[row.method].title,
        caveats.renderMarker(row),
        renderDetailText(METHODS[row.method].description),
      ],
    },
    createRangeColumn("Variance reduction", formatReduction, "varianceReduction"),
    createRangeColumn("Lift", (row) => renderLift(row, primary), "lift"),
    createPlotColumn(rows, getPlotInterval, LIFT_AXIS),
    {
      title: "Verdict",
      term: "verdict",
      kind: "verdict",
      render: (row) =>
        row.is_primary
          ? renderLabel(VERDICTS[row.verdict])
          : html.span({ class: "subtle" }, "Cross-check"),
    },
  ];
  return renderCard(
    html.h3(title),
    renderTable({ label: `Methods for ${title}`, kind: "results", columns, rows }),
    caveats.notes,
  );
}

function renderArms(rows) {
  const caveats = createCaveats(rows);
  const columns = [
    { title: "Metric", kind: "wide", render: (row) => [row.metric, caveats.renderMarker(row)] },
    { title: "Arm", render: (row) => row.variant },
    createNumberColumn("Units", "units", formatNumber, "unit"),
    createNumberColumn("Events", "events", formatNumber),
    createNumberColumn("Mean per unit", "unit_mean", formatSignificant),
    createNumberColumn("Standard deviation", "unit_deviation", formatSignificant, "deviation"),
  ];
  return renderCard(renderTable({ label: "Arms", columns, rows }), caveats.notes);
}
