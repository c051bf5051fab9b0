// Terms that open their definition in a popover. In print, the popovers form a glossary.

import { html } from "scripts/dom.js";

const DEFINITIONS = {
  unit: [
    "Unit",
    "What the experiment assigns to an arm: a user, an account or a device. Units with no events count too.",
  ],
  lift: [
    "Lift",
    "The difference as a share of the control's value. From 20 to 21 is a lift of +5%.",
  ],
  difference: [
    "Difference",
    "The variant's value minus the control's, in the metric's own units. For a rate it is in percentage points (pp): from 20% to 21% is +1 pp.",
  ],
  interval: [
    "Interval",
    "The range of true values that fits the data. It is sequential, so it stays valid however often you look, and it allows for the number of goals and variants. The decision and every colour rest on it.",
  ],
  verdict: [
    "Verdict",
    "Better or worse if the whole interval is on that side of zero, given the direction that the metric should move. A guardrail with a margin is judged against that margin.",
  ],
  margin: [
    "Margin",
    "The harm that a guardrail tolerates, as a lift. It is the dashed line in the plot.",
  ],
  cap: [
    "Cap",
    "A unit's total, or each of its days, counts only up to this limit, so that a few extreme units can't decide the result. It was fixed once, from a percentile.",
  ],
  power: [
    "Power",
    "The chance that the experiment finds a true lift as large as the target. The usual aim is 80%.",
  ],
  counted: [
    "Counted",
    "The metric looks at each unit for a fixed window of time, and counts only the units that have been in the experiment long enough. These are the units in both arms.",
  ],
  window: [
    "Complete",
    "The metric counts each unit for a fixed window of time. This is the share of the units whose window has closed. The others can still add events, so under 90% it is too early to say that a variant is better.",
  ],
  chance: [
    "Chance to win",
    "The probability that the variant is better than the control on this metric. It doesn't allow for looking every day, so the decision doesn't use it.",
  ],
  loss: [
    "Expected loss",
    "What you lose on average, in the metric's own units, by choosing the variant when the control may be better.",
  ],
  decision: [
    "Decision",
    "Ship: a goal is better and the guardrails hold. Roll back: a goal is worse, or a guardrail is beyond its margin. Futile: the target lift is ruled out. Inconclusive: it ended with none of these.",
  ],
  outlook: [
    "Outlook",
    "Whether waiting will bring an answer, and when. It assumes last week's rate of new units, and holds four times in five.",
  ],
  health: [
    "Data health",
    "Whether the results can be trusted, from automatic checks of the split between arms and of the events. A known issue is a failed check that someone has accepted.",
  ],
  phase: [
    "Phase",
    "A stretch of enrollment with one allocation between arms. Arms are compared only within the phases that they share.",
  ],
  pValue: [
    "p-value",
    "The chance of a difference at least this large if there were truly none, for one planned look.",
  ],
  standardError: ["Standard error", "The typical size of the estimate's random error."],
  varianceReduction: [
    "Variance reduction",
    "The share of the noise that a method removes by using behaviour from before the experiment.",
  ],
  detectableLift: [
    "Detectable lift",
    "The smallest true lift that the decision's interval would find today, four times in five. It is a little more than half that interval's width.",
  ],
  privacyCost: [
    "Privacy cost",
    "How much wider the interval is than if every unit's measurements had been kept.",
  ],
  deviation: ["Standard deviation", "How much units typically differ from the mean."],
  epsilon: [
    "Epsilon (ε)",
    "The privacy loss. An answer changes the odds of what is true about a person by at most e to the power ε, so smaller is safer. Unbounded means that an answer can reveal the truth.",
  ],
  confidenceInterval: [
    "Confidence interval",
    "The range of true values that fits the answers, allowing for sampling and for the randomization.",
  ],
  effectiveSize: [
    "Effective sample size",
    "The number of equally weighted respondents that would give the same precision.",
  ],
  oddsRatio: [
    "Odds ratio",
    "How many times the odds of yes are multiplied by the term, with the other terms held equal. 1 is no association. The coefficient is its logarithm.",
  ],
  deletable: [
    "Deletable through",
    "Events loaded on or before this date have been counted, and nothing needs them any more.",
  ],
  overdue: [
    "Overdue",
    "The days by which the source holds these events longer than the retention policy allows.",
  ],
};

export function renderTerm(key, text = DEFINITIONS[key][0]) {
  return html.button({ type: "button", class: "term", popovertarget: `term-${key}` }, text);
}

/** The popovers of the terms that appear in `root`. */
export function renderDefinitions(root) {
  const entries = Object.entries(DEFINITIONS).filter(([key]) =>
    root.querySelector(`[popovertarget="term-${key}"]`),
  );
  return html.div(
    { class: "definitions" },
    entries.map(([key, [name, definition]]) =>
      html.p({ id: `term-${key}`, popover: "" }, html.strong(`${name}. `), definition),
    ),
  );
}
