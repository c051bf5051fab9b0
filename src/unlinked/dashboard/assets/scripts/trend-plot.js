// An estimate and its interval over time. Coordinates are percentages, so it fits any width or paper.

import { html, setChildren, svg } from "scripts/dom.js";
import { createScale } from "scripts/scale.js";

/**
 * `points` have `time` (in days or weeks), `tickLabel`, `estimate`, `lower`, `upper` and `hasCaveat`.
 * A point with a null estimate is left blank. `markers` have `time` and `text`. The axis covers the
 * points, or only their later half if `isStartClipped`. `describePoint` gives the readout of the
 * point under the pointer, or else of the last one.
 */
export function renderTrendPlot({
  points,
  markers = [],
  reference,
  axis,
  tone,
  label,
  isStartClipped,
  describePoint,
}) {
  const estimatedPoints = points.filter((point) => point.estimate !== null);
  const scaledPoints = estimatedPoints.slice(isStartClipped ? estimatedPoints.length >> 1 : 0);
  const scale = createScale([
    reference,
    ...scaledPoints.flatMap(({ estimate, lower, upper }) => [estimate, lower, upper]),
  ]);
  const [startTime, endTime] = [points[0].time - 0.5, points.at(-1).time + 0.5];
  const getTimeX = (time) => (100 * (time - startTime)) / (endTime - startTime);
  const getX = (point) => getTimeX(point.time);
  const getY = (value) => 100 - scale.toPercent(value);
  const listCoordinates = (run, field) =>
    run.map((point) => `${getX(point)},${getY(point[field])}`);
  const renderRule = (value, className) =>
    svg.line({ class: className, x1: 0, x2: "100%", y1: `${getY(value)}%`, y2: `${getY(value)}%` });

  const renderBand = (run) => {
    const outline = [...listCoordinates(run, "upper"), ...listCoordinates(run, "lower").reverse()];
    return svg.polygon({
      class: run.length > 1 ? "band" : "band single",
      points: outline.join(" "),
    });
  };
  const renderPoint = (point) =>
    svg.circle({
      class: point.hasCaveat ? "point hollow" : "point",
      cx: `${getX(point)}%`,
      cy: `${getY(point.estimate)}%`,
      r: points.length > 60 ? 1.2 : 2.5,
    });
  const renderMarker = ({ time, text }) => {
    // A day's point stands for the whole day, so midnight is half a step before it.
    const x = getTimeX(time - 0.5);
    return (
      x > 0 &&
      x < 100 && [
        svg.line({ class: "marker", x1: `${x}%`, x2: `${x}%`, y1: 0, y2: "100%" }),
        svg.text({ x: `${x}%`, y: -5, "text-anchor": x > 90 ? "end" : "middle" }, text),
      ]
    );
  };
  const readout = html.p({ class: "readout" }, describePoint(points.at(-1)));
  const tickStep = Math.ceil(points.length / 4);
  const cursor = svg.line({ class: "zero", y1: 0, y2: "100%", visibility: "hidden" });

  function selectNearestPoint(event) {
    const bounds = plot.getBoundingClientRect();
    const getDistance = (point) =>
      Math.abs(getX(point) - (100 * (event.clientX - bounds.left)) / bounds.width);
    const nearest = points.reduce((a, b) => (getDistance(b) < getDistance(a) ? b : a));
    for (const name of ["x1", "x2"]) cursor.setAttribute(name, `${getX(nearest)}%`);
    cursor.setAttribute("visibility", "visible");
    setChildren(readout, describePoint(nearest));
  }

  const plot = svg.svg(
    {
      role: "img",
      "aria-label": `${label}. ${readout.textContent}`,
      onpointerdown: selectNearestPoint,
      onpointermove: selectNearestPoint,
      onpointerleave({ pointerType }) {
        // A touch leaves as soon as it ends, and its selection should stay.
        if (pointerType !== "mouse") return;
        cursor.setAttribute("visibility", "hidden");
        setChildren(readout, describePoint(points.at(-1)));
      },
    },
    axis.unit && svg.text({ class: "unit", x: -28, y: -8 }, axis.unit),
    scale.ticks.map((tick) => [
      renderRule(tick, tick === 0 ? "zero" : "grid"),
      svg.text(
        { x: -6, y: `${getY(tick)}%`, dy: 4, "text-anchor": "end" },
        scale.formatTick(tick, axis),
      ),
    ]),
    points
      .filter((_, i) => i % tickStep === (points.length - 1) % tickStep)
      .map((point) =>
        svg.text(
          { x: `${getX(point)}%`, y: "100%", dy: 16, "text-anchor": "middle" },
          point.tickLabel,
        ),
      ),
    svg.svg(
      { viewBox: "0 0 100 100", preserveAspectRatio: "none", class: "clipped" },
      splitAtNulls(points, "lower").map(renderBand),
      splitAtNulls(points, "estimate").map((run) =>
        svg.polyline({ points: listCoordinates(run, "estimate").join(" ") }),
      ),
    ),
    reference !== null && renderRule(reference, "reference"),
    markers.map(renderMarker),
    cursor,
    estimatedPoints.filter((point) => Math.abs(getY(point.estimate) - 50) <= 50).map(renderPoint),
  );
  return [readout, html.div({ class: `trend ${tone}` }, plot)];
}

/** The runs of consecutive points whose `field` is not null. */
function splitAtNulls(points, field) {
  const runs = [[]];
  for (const point of points) {
    if (point[field] === null) runs.push([]);
    else runs.at(-1).push(point);
  }
  return runs.filter((run) => run.length > 0);
}
