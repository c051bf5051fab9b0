// The text, symbol and tone of each state. A tone is a CSS class, and never appears without text.

import { html } from "scripts/dom.js";
import { formatCount } from "scripts/format.js";

/** In order of urgency. */
export const DECISIONS = {
  unhealthy: { text: "Fix the data", symbol: "!", tone: "warning" },
  rollback: { text: "Roll back", symbol: "✕", tone: "negative" },
  ship: { text: "Ship", symbol: "✓", tone: "positive" },
  futile: { text: "Stop: futile", symbol: "■", tone: "neutral" },
  inconclusive: { text: "Inconclusive", symbol: "=", tone: "neutral" },
  no_goal_metric: { text: "No goal metric", symbol: "?", tone: "neutral" },
  continue: { text: "Keep running", symbol: "→", tone: "info" },
};

export const VERDICTS = {
  better: { text: "Better", symbol: "✓", tone: "positive" },
  worse: { text: "Worse", symbol: "✕", tone: "negative" },
  undecided: { text: "No clear change", symbol: "–", tone: "neutral" },
  within_margin: { text: "Within margin", symbol: "✓", tone: "info" },
  beyond_margin: { text: "Beyond margin", symbol: "✕", tone: "negative" },
  margin_undecided: { text: "May exceed margin", symbol: "?", tone: "neutral" },
  unreliable: { text: "Unreliable", symbol: "!", tone: "warning" },
  insufficient_data: { text: "Too little data", symbol: "?", tone: "neutral" },
  no_interval: { text: "No interval", symbol: "–", tone: "neutral" },
  no_estimate: { text: "No estimate", symbol: "–", tone: "neutral" },
};

export const CHECK_STATUSES = {
  fail: { text: "Fail", symbol: "✕", tone: "negative" },
  warn: { text: "Warning", symbol: "!", tone: "warning" },
  pass: { text: "Pass", symbol: "✓", tone: "positive" },
};

export const NO_RESULTS = { text: "No results yet", symbol: "–", tone: "neutral" };

export function getHealthLabel(experiment) {
  const { fail, warn, pass } = CHECK_STATUSES;
  if (experiment.is_blocked) return { ...fail, text: "Blocked" };
  if (experiment.failure_count)
    return { ...fail, text: formatCount(experiment.failure_count, "failed check") };
  if (experiment.warning_count)
    return { ...warn, text: formatCount(experiment.warning_count, "warning") };
  return { ...pass, text: "Healthy" };
}

/** `style` is "badge" (filled) or "label" (text only). CSS draws the symbol, so it isn't copied. */
export function renderLabel({ text, symbol, tone }, style = "label") {
  return html.span(
    { class: `${style} ${tone}` },
    html.span({ "data-symbol": symbol, "aria-hidden": "true" }),
    text,
  );
}

export function describeDaysRemaining({ decision, estimated_days_remaining: days }) {
  if (decision !== "continue") return null;
  return days === null ? "Can't be estimated yet" : `About ${formatCount(days, "day")}`;
}
