// How a metric's figures are described and formatted, given its primary result row.

import {
  countDecimals,
  formatLift,
  formatAmount,
  formatPercent,
  formatSetting,
  MISSING,
} from "scripts/format.js";

export function describeMeasure(metric) {
  if (metric.epsilon !== null) return "true rate, from randomized answers";
  if (metric.denominator === `${metric.metric} (denominator)`) return "ratio";
  if (metric.denominator !== null && metric.aggregation !== "event_mean")
    return `ratio to ${metric.denominator}`;
  switch (metric.aggregation) {
    case "conversion":
      return "share of units";
    case "count":
      return "events per unit";
    case "active_days":
      return "active days per unit";
    case "event_mean":
      return "mean per event";
    case "event_quantile":
      return `p${formatSetting(metric.quantile_level).slice(0, -1)} of events`;
    default:
      return "total per unit";
  }
}

/** A ratio's cap limits its numerator, which is not in `display_unit`. */
export function describeCap({ cap_value: cap, display_unit: unit, denominator }) {
  const amount = formatAmount(cap, { decimals: countDecimals(cap, 2) });
  return `capped at ${amount}${unit && denominator === null ? ` ${unit}` : ""}`;
}

/** Formatters for a metric's means, differences and lifts. Decimals follow the interval's width and the mean. */
export function createFormatters(metric) {
  const isRate =
    metric.epsilon !== null || (metric.aggregation === "conversion" && metric.denominator === null);
  const scale = isRate ? 100 : 1;
  const halfWidth = (metric.effect_upper - metric.effect_lower) / 2;
  const decimals = Math.max(
    countDecimals(scale * halfWidth, 2),
    countDecimals(scale * metric.control_mean, isRate ? 3 : 4),
  );
  const unit = isRate ? "pp" : metric.display_unit;
  const appendUnit = (text) => (unit && text !== MISSING ? `${text} ${unit}` : text);
  const formatLimit = (value) =>
    formatAmount(value === null ? null : scale * value, { decimals, isSigned: true });
  return {
    scale,
    unit,
    formatMean: (value) =>
      isRate ? formatPercent(value, { decimals }) : appendUnit(formatAmount(value, { decimals })),
    formatEffect: (value) => appendUnit(formatLimit(value)),
    formatEffectLimit: formatLimit,
    formatLift: (value) => formatLift(value, metric.margin),
  };
}

/** The lift at which a guardrail's harm equals its margin, or null. */
export function getMarginLift(metric) {
  if (metric.margin === null) return null;
  return metric.is_inverted ? metric.margin : -metric.margin;
}

export const getLiftInterval = (row) => ({
  estimate: row.lift,
  lower: row.lift_lower,
  upper: row.lift_upper,
});
export const getEffectInterval = (row) => ({
  estimate: row.effect,
  lower: row.effect_lower,
  upper: row.effect_upper,
});
export const getPrimaryRows = (detail) => detail.results.filter((row) => row.is_primary);
