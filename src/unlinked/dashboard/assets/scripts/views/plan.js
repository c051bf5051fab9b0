// What an experiment that has not started could detect, by its duration.

import {
  createCaveats,
  createNumberColumn,
  renderDetailText,
  renderHelp,
  renderTable,
} from "scripts/components.js";
import { groupRows } from "scripts/data.js";
import { html } from "scripts/dom.js";
import { formatCount, formatNumber, formatPercent, formatSetting } from "scripts/format.js";
import { LIFT_AXIS } from "scripts/scale.js";
import { renderTerm } from "scripts/terms.js";
import { renderTrendPlot } from "scripts/trend-plot.js";

const MIN_POWER = 0.8;

const formatWeeks = (row) => formatCount(row.duration_days / 7, "week");

export function renderPlan({ detail }) {
  const rows = detail.plans.map((row) => ({ ...row, status: describeStatus(row.status) }));
  return [
    html.h2("Plan"),
    renderHelp(
      rows.length > 0
        ? "Each point is the smallest true lift that a test of that duration finds four times in five. The dashed line is the target lift, and a hollow point has a note."
        : "There is no plan. It needs a valid experiment with a goal or a guardrail.",
    ),
    html.div({ class: "chart-grid" }, groupRows(rows, "metric").map(renderMetricPlan)),
  ];
}

function describeStatus(status) {
  return status
    .replace(/^the baseline has caveats: [^;]*/, (text) => text.replaceAll("_", " "))
    .replace("extrapolated: units", "a rough estimate, because units")
    .replace("shorter than min_days", "shorter than the minimum duration");
}

function summarizePlan(rows) {
  const last = rows.at(-1);
  const lift = `a lift of ${formatSetting(last.target_lift)}`;
  const power = renderTerm("power", `${formatSetting(MIN_POWER)} power`);
  const shortest = rows.find((row) => row.power >= MIN_POWER);
  return shortest
    ? [`It takes ${formatWeeks(shortest)} to reach `, power, ` for ${lift}.`]
    : [`${formatWeeks(last)} are not enough to reach `, power, ` for ${lift}.`];
}

function renderMetricPlan(rows) {
  const { metric, metric_role: role, baseline_experiment_id: baselineId, status } = rows.at(-1);
  const details = [role, baselineId && `baseline from ${baselineId}`].filter(Boolean).join(" · ");
  return html.figure(
    { class: "card plan" },
    html.figcaption(html.div(html.strong(metric), renderDetailText(details))),
    rows.some((row) => row.power !== null)
      ? [html.p({ class: "summary" }, summarizePlan(rows)), renderPlot(rows), renderDurations(rows)]
      : html.p(
          `It can't be planned: ${status.replace(/^no baseline: it/, "there is no baseline. It")}.`,
        ),
  );
}

function renderPlot(rows) {
  return renderTrendPlot({
    points: rows.map((row) => ({
      time: row.duration_days / 7,
      tickLabel: formatWeeks(row),
      estimate: row.minimum_detectable_lift,
      lower: null,
      hasCaveat: row.status !== "ok",
    })),
    reference: rows[0].target_lift,
    axis: { ...LIFT_AXIS, isSigned: false },
    tone: "info",
    label: `Detectable lift of ${rows[0].metric} by duration`,
    describePoint: (point) =>
      `Detectable lift in ${point.tickLabel}: ${formatPercent(point.estimate)}`,
  });
}

function renderDurations(rows) {
  const caveats = createCaveats(rows);
  const columns = [
    { title: "Duration", render: (row) => [formatWeeks(row), caveats.renderMarker(row)] },
    createNumberColumn("Units", "units", formatNumber),
    createNumberColumn("Power", "power", formatPercent),
  ];
  return [renderTable({ label: `Plan for ${rows[0].metric}`, columns, rows }), caveats.notes];
}
