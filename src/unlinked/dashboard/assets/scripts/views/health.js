// An experiment's trust state, and its health checks with failures first.

import { renderCard, renderHelp, renderNotice, renderTable } from "scripts/components.js";
import { html } from "scripts/dom.js";
import { formatCount, formatIdentifier } from "scripts/format.js";
import { CHECK_STATUSES, renderLabel, TRUST_STATES } from "scripts/labels.js";
import { buildUrl } from "scripts/routes.js";
import { renderTerm } from "scripts/terms.js";

/** What stands between the reader and the results, or nothing if all is well. */
export function renderTrustNotice(experiment) {
  const { trust_reason: reason, known_issues: knownIssues } = experiment;
  if (reason === null && knownIssues === null) return null;
  const url = buildUrl("experiment", experiment.experiment_id, { view: "health" });
  return renderNotice(
    `trust ${TRUST_STATES[experiment.trust_state].tone}`,
    reason && html.p(reason),
    knownIssues && html.p(html.strong("Accepted as a known issue: "), knownIssues),
    html.a({ href: url, class: "screen-only" }, "See the checks"),
  );
}

export function renderHealth({ experiment, detail }) {
  const acknowledgedNames = experiment.acknowledged_checks?.split("|") ?? [];
  const getLabel = ({ status, check_name: name }) =>
    status === "pass" && acknowledgedNames.includes(name)
      ? TRUST_STATES.known_issue
      : CHECK_STATUSES[status];
  const isPassing = (check) => getLabel(check) === CHECK_STATUSES.pass;
  const { true: passing = [], false: findings = [] } = Object.groupBy(detail.checks, isPassing);
  const knownCount = findings.filter((check) => check.status === "pass").length;
  const columns = [
    { title: "Check", render: (check) => formatIdentifier(check.check_name) },
    { title: "Status", kind: "status", render: (check) => renderLabel(getLabel(check)) },
    { title: "Details for the data team", kind: "wide", render: (check) => check.message },
  ];
  const renderChecks = (label, rows) =>
    renderCard(renderTable({ label, kind: "checks", columns, rows }));
  return [
    html.h2("Health"),
    renderHelp(
      `${passing.length} of ${detail.checks.length} `,
      renderTerm("health", "checks"),
      knownCount > 0 ? ` pass, with ${formatCount(knownCount, "known issue")}.` : " pass.",
    ),
    findings.length > 0 && renderChecks("Findings", findings),
    passing.length > 0 &&
      html.details(html.summary("Checks that pass"), renderChecks("Checks that pass", passing)),
  ];
}
