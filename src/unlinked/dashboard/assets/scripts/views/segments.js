// Each metric by segment value, and whether the values differ.

import {
  createCaveats,
  createNumberColumn,
  createRangeColumn,
  renderCard,
  renderHelp,
  renderTable,
} from "scripts/components.js";
import { createLookup, groupRows } from "scripts/data.js";
import { html } from "scripts/dom.js";
import { formatNumber, formatPValue, formatStatus } from "scripts/format.js";
import { createPlotColumn } from "scripts/interval-plot.js";
import { renderLabel, VERDICTS } from "scripts/labels.js";
import { getLiftInterval, getPrimaryRows } from "scripts/metrics.js";
import { LIFT_AXIS } from "scripts/scale.js";
import { renderTerm } from "scripts/terms.js";
import { renderEffect, renderLift } from "scripts/views/results.js";

export function renderSegments({ detail }) {
  if (detail.segments.length === 0) {
    return [html.h2("Segments"), renderHelp("This experiment has no results by segment.")];
  }
  const findTests = createLookup(detail.segment_tests, "segment_name", "variant", "metric");
  const metrics = getPrimaryRows(detail);
  return groupRows(detail.segments, "segment_name").map((segmentRows) => {
    const findRows = createLookup(segmentRows, "variant", "metric");
    const breakdowns = metrics
      .filter((metric) => findRows(metric).length > 0)
      .map((metric) => ({
        metric,
        rows: findRows(metric),
        test: findTests(findRows(metric)[0])[0],
      }));
    const name = segmentRows[0].segment_name;
    return [
      html.h2("Segments by ", name),
      html.p({ class: "summary" }, summarizeTests(name, breakdowns)),
      renderHelp(
        "Bars show each segment's ",
        renderTerm("interval", "interval"),
        ", and the dashed line is the whole experiment's lift. They have no verdict, because among many segments some stand out by chance: go by the sentence above each table.",
      ),
      breakdowns.map(renderBreakdown),
    ];
  });
}

const isTested = (test) => test !== undefined && test.p_value_adjusted !== null;

function summarizeTests(name, breakdowns) {
  const variantCount = new Set(breakdowns.map(({ metric }) => metric.variant)).size;
  const reliable = breakdowns.filter(({ metric }) => metric.verdict !== "unreliable");
  if (reliable.length === 0)
    return `Whether the effect differs by ${name} can't be told while the results are unreliable.`;
  const labels = reliable
    .filter(({ test }) => test?.is_significant)
    .map(({ metric }) => metric.metric + (variantCount > 1 ? ` (${metric.variant})` : ""));
  if (labels.length > 0) return `The effect differs by ${name} for ${labels.join(", ")}.`;
  return reliable.some(({ test }) => isTested(test))
    ? `There is no evidence that the effect differs by ${name}, for any ${reliable.length < breakdowns.length ? "reliable " : ""}metric.`
    : `Whether the effect differs by ${name} can't be tested yet.`;
}

function renderTest(test, metric) {
  if (metric.verdict === "unreliable")
    return renderHelp(renderLabel(VERDICTS.unreliable), ", so its segments are not compared.");
  if (!isTested(test))
    return renderHelp(
      "Whether the segments differ can't be tested",
      test ? `: ${formatStatus(test.status)}.` : ".",
    );
  return renderHelp(
    test.is_significant
      ? html.strong("The effect differs between segments")
      : "No evidence that the effect differs between segments",
    " (adjusted ",
    renderTerm("pValue"),
    ` ${formatPValue(test.p_value_adjusted)}).`,
    test.status !== "ok" && ` Caveat: ${formatStatus(test.status)}.`,
  );
}

function renderBreakdown({ metric, rows, test }) {
  const caveats = createCaveats(rows);
  const title = `${metric.metric} · ${metric.variant}`;
  const renderSegmentLift = (row) =>
    row.effect === null ? "No estimate" : renderLift(row, metric);
  const columns = [
    {
      title: "Segment",
      kind: "wide",
      render: (row) => [row.segment_value, caveats.renderMarker(row)],
    },
    createNumberColumn("Control units", "control_units", formatNumber, "unit"),
    createNumberColumn("Variant units", "treatment_units", formatNumber),
    createRangeColumn("Difference", (row) => renderEffect(row, metric), "difference"),
    createRangeColumn("Lift", renderSegmentLift, "lift"),
    createPlotColumn(
      rows,
      (row) => ({ ...getLiftInterval(row), reference: metric.lift }),
      LIFT_AXIS,
    ),
  ];
  const label = `${title} by ${rows[0].segment_name}`;
  return renderCard(
    html.h3(title),
    renderTest(test, metric),
    renderTable({ label, kind: "results", columns, rows }),
    caveats.notes,
  );
}
