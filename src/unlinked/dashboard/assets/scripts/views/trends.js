// Each metric's estimate by day, and the experiment's phases.

import {
  renderCard,
  renderDetailText,
  renderHelp,
  renderNavLink,
  renderNotes,
  renderTable,
} from "scripts/components.js";
import { createLookup, groupRows } from "scripts/data.js";
import { html } from "scripts/dom.js";
import {
  DAY_MILLISECONDS,
  formatDate,
  formatMonthDay,
  formatPercent,
  parseTime,
} from "scripts/format.js";
import { renderLabel, VERDICTS } from "scripts/labels.js";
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
import { renderTrendPlot } from "scripts/trend-plot.js";
import { renderEffect, renderLift } from "scripts/views/results.js";

const parseEpochDays = (text) => parseTime(text) / DAY_MILLISECONDS;

export function renderTrends({ experiment, detail, parameters }) {
  const findDays = createLookup(detail.daily, "variant", "metric");
  const metrics = getPrimaryRows(detail).filter((metric) => findDays(metric).length > 0);
  if (metrics.length === 0) return [html.h2("Over time"), renderHelp("No results yet.")];

  const phases = groupRows(detail.phases, "phase");
  const markers = phases
    .slice(1)
    .map(([phase], i) => ({ time: parseEpochDays(phase.phase_starts_at), text: `Phase ${i + 2}` }));
  const isAbsolute = parameters.scale === "difference";
  const renderScaleLink = (scale, title) =>
    renderNavLink(
      {
        id: `scale-${title}`,
        url: buildUrl("experiment", experiment.experiment_id, { ...parameters, scale }),
        isCurrent: isAbsolute === Boolean(scale),
      },
      title,
    );
  return [
    html.div(
      { class: "toolbar" },
      html.h2("Over time"),
      html.nav(
        { class: "filters", "aria-label": "Scale" },
        renderScaleLink(undefined, "Lift"),
        renderScaleLink("difference", "Difference"),
      ),
    ),
    renderHelp(
      "Each point is the ",
      isAbsolute ? renderTerm("difference", "difference") : renderTerm("lift", "lift"),
      " from all data up to that day, and the band is its ",
      renderTerm("interval", "interval"),
      ". A hollow point has a caveat, and a dashed line is a guardrail's ",
      renderTerm("margin", "margin"),
      ".",
      experiment.stage === "ended" &&
        " The band narrows on a planned last day, because most of the allowed chance of error is saved for that day.",
    ),
    phases.length > 1 && renderPhases(phases),
    groupRows(metrics, "variant").map((variantMetrics) => [
      html.h3(`${variantMetrics[0].variant} against ${variantMetrics[0].control_variant}`),
      html.div(
        { class: "chart-grid" },
        variantMetrics.map((metric) => renderTrend(metric, findDays(metric), markers, isAbsolute)),
      ),
    ]),
  ];
}

function renderPhases(phases) {
  const describeAllocation = (arms) => {
    const total = arms.reduce((sum, arm) => sum + arm.allocation, 0);
    return arms
      .map((arm) => `${arm.variant} ${formatPercent(arm.allocation / total, { decimals: 0 })}`)
      .join(", ");
  };
  const columns = [
    {
      title: "Phase",
      term: "phase",
      kind: "wide",
      render: (arms) => `Phase ${phases.indexOf(arms) + 1}`,
    },
    {
      title: "From",
      render: (arms) => (arms === phases[0] ? "The start" : formatDate(arms[0].phase_starts_at)),
    },
    { title: "Allocation", render: describeAllocation },
  ];
  return renderCard(renderTable({ label: "Phases", columns, rows: phases }));
}

function renderTrend(metric, days, markers, isAbsoluteScale) {
  const isAbsolute = isAbsoluteScale || days.every((day) => day.lift === null);
  const [getInterval, renderValue] = isAbsolute
    ? [getEffectInterval, renderEffect]
    : [getLiftInterval, renderLift];
  const measure = isAbsolute ? "Difference" : "Lift";
  const { scale, unit } = createFormatters(metric);
  const plot = renderTrendPlot({
    points: days.map((day) => ({
      ...getInterval(day),
      day,
      time: parseEpochDays(day.as_of_date),
      tickLabel: formatMonthDay(day.as_of_date),
      hasCaveat: day.status !== "ok",
    })),
    markers,
    reference: isAbsolute ? null : getMarginLift(metric),
    axis: isAbsolute ? { multiplier: scale, unit: unit ?? describeMeasure(metric) } : LIFT_AXIS,
    tone: VERDICTS[metric.verdict].tone,
    label: `${metric.metric} by day`,
    // The first days are far noisier than the rest.
    isStartClipped: true,
    describePoint: ({ day, tickLabel }) => [
      `${measure} on ${tickLabel}: `,
      day.effect === null ? "no estimate" : renderValue(day, metric),
    ],
  });
  return html.figure(
    { class: "card" },
    html.figcaption(
      html.div(html.strong(metric.metric), renderDetailText(describeMeasure(metric))),
      renderLabel(VERDICTS[metric.verdict]),
    ),
    plot,
    renderDailyCaveats(days),
    renderDailyTable(metric, days),
  );
}

/** One note for each run of days with the same kinds of caveat, in its last day's words. */
function renderDailyCaveats(days) {
  const runs = [];
  for (const day of days) {
    if (runs.at(-1)?.[0].status_codes === day.status_codes) runs.at(-1).push(day);
    else runs.push([day]);
  }
  const describeRun = (run) => {
    const dates = new Set([run[0], run.at(-1)].map((day) => formatMonthDay(day.as_of_date)));
    return [[...dates].join(" to "), run.at(-1).status];
  };
  return renderNotes(runs.filter(([day]) => day.status !== "ok").map(describeRun));
}

/** The plot's figures as a table, built when it is first opened. */
function renderDailyTable(metric, days) {
  const columns = [
    { title: "Day", kind: "wide", render: (day) => formatMonthDay(day.as_of_date) },
    { title: "Difference", kind: "number", render: (day) => renderEffect(day, metric) },
    { title: "Lift", kind: "number", render: (day) => renderLift(day, metric) },
  ];
  const buildTable = ({ target }) => {
    if (!target.querySelector("table"))
      target.append(renderTable({ label: `${metric.metric} by day`, columns, rows: days }));
  };
  return html.details({ ontoggle: buildTable }, html.summary("Daily figures"));
}
