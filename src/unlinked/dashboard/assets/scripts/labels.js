// The text, symbol and tone of each state. A tone is a CSS class, and never appears without text.

import { html } from "scripts/dom.js";

/** In order of urgency. */
export const DECISIONS = {
  unhealthy: { text: "Fix the data", symbol: "!", tone: "warning" },
  rollback: { text: "Roll back", symbol: "✕", tone: "negative" },
  ship: { text: "Ship", symbol: "✓", tone: "positive" },
  futile: { text: "Stop: futile", symbol: "■", tone: "neutral" },
  inconclusive: { text: "Inconclusive", symbol: "=", tone: "neutral" },
  no_goal_metric: { text: "No goal metric", symbol: "?", tone: "neutral" },
  continue: { text: "Keep running", symbol: "→", tone: "info" },
  not_started: { text: "Planned", symbol: "○", tone: "neutral" },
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
  windows_open: { text: "Too early", symbol: "?", tone: "neutral" },
  no_estimate: { text: "No estimate", symbol: "–", tone: "neutral" },
};

export const CHECK_STATUSES = {
  fail: { text: "Fail", symbol: "✕", tone: "negative" },
  warn: { text: "Warning", symbol: "!", tone: "warning" },
  pass: { text: "Pass", symbol: "✓", tone: "positive" },
};

export const TRUST_STATES = {
  unreliable: { text: "Unreliable", symbol: "✕", tone: "negative" },
  partly_unreliable: { text: "Partly unreliable", symbol: "!", tone: "warning" },
  known_issue: { text: "Known issue", symbol: "!", tone: "warning" },
  warning: { text: "Warning", symbol: "!", tone: "warning" },
  no_data: { text: "No data yet", symbol: "–", tone: "neutral" },
  healthy: { text: "Healthy", symbol: "✓", tone: "positive" },
};

export const NO_RESULTS = { text: "No results yet", symbol: "–", tone: "neutral" };
const UNREACHABLE = { text: "Answer unlikely", symbol: "!", tone: "warning" };

/** Whether a row of `index.decisions` is undecided, and will probably stay so. */
export function isUnreachable({ decision, is_decision_reachable: isReachable }) {
  return decision === "continue" && isReachable === false;
}

export function getDecisionLabel(row) {
  return isUnreachable(row) ? UNREACHABLE : DECISIONS[row.decision];
}

/** `style` is "badge" (filled) or "label" (text only). CSS draws the symbol, so it isn't copied. */
export function renderLabel({ text, symbol, tone }, style = "label") {
  return html.span(
    { class: `${style} ${tone}` },
    html.span({ "data-symbol": symbol, "aria-hidden": "true" }),
    text,
  );
}
