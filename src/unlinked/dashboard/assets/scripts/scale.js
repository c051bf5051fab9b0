// Linear axes.

import { countDecimals, formatAmount } from "scripts/format.js";

const TICK_COUNT = 4;

/**
 * An axis that includes zero and `values`, with round ticks. `toPercent(value)` is the position along
 * it, and may lie outside 0 to 100.
 */
export function createScale(values) {
  let [min, max] = [0, 0];
  for (const value of values) {
    if (Number.isFinite(value)) [min, max] = [Math.min(min, value), Math.max(max, value)];
  }
  if (min === max) [min, max] = [-0.01, 0.01];
  const padding = (max - min) * 0.06;
  [min, max] = [min - padding, max + padding];

  const minStep = (max - min) / (TICK_COUNT + 0.99);
  const magnitude = 10 ** Math.floor(Math.log10(minStep));
  const step = magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= minStep);
  const ticks = [];
  for (let i = Math.ceil(min / step); i * step <= max; i++) ticks.push(i * step);

  return {
    ticks,
    toPercent: (value) => (100 * (value - min)) / (max - min),
    formatTick: (tick, { multiplier = 1, suffix = "", isSigned = true }) =>
      tick === 0
        ? "0"
        : formatAmount(multiplier * tick, {
            decimals: countDecimals(multiplier * step * 1.001, 1),
            isSigned,
          }) + suffix,
  };
}

export const LIFT_AXIS = { multiplier: 100, suffix: "%" };
