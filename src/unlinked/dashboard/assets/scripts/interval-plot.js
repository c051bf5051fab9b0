// A table column that plots each row's interval on a shared axis.

import { html, svg } from "scripts/dom.js";
import { createScale } from "scripts/scale.js";

/** One very wide interval is clipped at this multiple of the median extent, to keep the rest legible. */
const MAX_RELATIVE_EXTENT = 5;

/**
 * `getInterval(row)` gives `estimate`, `lower` and `upper`, and optionally `tone` and `reference`
 * (a dashed line). `axis` holds the options of `formatTick`.
 */
export function createPlotColumn(rows, getInterval, axis) {
  const intervals = rows.map(getInterval);
  const getExtent = ({ lower, upper }) => Math.max(Math.abs(lower), Math.abs(upper));
  const extents = intervals
    .map(getExtent)
    .filter(Boolean)
    .sort((a, b) => a - b);
  const maxExtent = MAX_RELATIVE_EXTENT * extents[extents.length >> 1];
  const scale = createScale(
    intervals.flatMap(({ estimate, lower, upper, reference }) => [
      estimate,
      reference,
      ...[lower, upper].map((limit) => Math.max(-maxExtent, Math.min(maxExtent, limit))),
    ]),
  );
  // CSS draws the labels, so they aren't copied. It shows the header's, or on a phone each row's.
  const zeroIndex = scale.ticks.indexOf(0);
  const renderTick = (tick, i) =>
    html.span({
      class: scale.ticks.length > 2 && (i - zeroIndex) % 2 !== 0 && "minor",
      "data-tick": scale.formatTick(tick, axis),
      style: `left: ${scale.toPercent(tick)}%`,
    });
  const renderAxis = () =>
    html.span({ class: "axis", "aria-hidden": "true" }, scale.ticks.map(renderTick));
  return {
    kind: "plot",
    header: [html.span({ class: "visually-hidden" }, "Plot"), renderAxis()],
    render: (row) => [renderInterval(getInterval(row), scale), renderAxis()],
  };
}

function renderInterval({ estimate, lower, upper, tone = "plain", reference = null }, scale) {
  const getX = (value) => `${Math.max(0, Math.min(100, scale.toPercent(value)))}%`;
  const renderRule = (value, className) =>
    svg.line({ class: className, x1: getX(value), x2: getX(value), y1: 0, y2: "100%" });
  const renderClipMark = (x, path) =>
    svg.svg({ x, y: "50%" }, svg.path({ class: "point", d: path }));
  const hasInterval = estimate !== null && lower !== null && upper !== null;
  return svg.svg(
    { class: `interval ${tone}`, "aria-hidden": "true" },
    scale.ticks.map((tick) => renderRule(tick, tick === 0 ? "zero" : "grid")),
    hasInterval && [
      svg.line({ class: "bar", x1: getX(lower), x2: getX(upper), y1: "50%", y2: "50%" }),
      scale.toPercent(lower) < 0 && renderClipMark("0%", "M0 -6 l-7 6 l7 6z"),
      scale.toPercent(upper) > 100 && renderClipMark("100%", "M0 -6 l7 6 l-7 6z"),
    ],
    reference !== null && renderRule(reference, "reference"),
    estimate !== null && svg.circle({ class: "point", cx: getX(estimate), cy: "50%", r: 4.5 }),
  );
}
