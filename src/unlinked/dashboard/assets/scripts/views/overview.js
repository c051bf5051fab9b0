// All experiments, the most urgent first.

import {
  renderCard,
  renderDetailText,
  renderHelp,
  renderNavLink,
  renderNotice,
  renderPageHeading,
  renderTable,
} from "scripts/components.js";
import { createLookup, index } from "scripts/data.js";
import { html, setChildren } from "scripts/dom.js";
import {
  DAY_MILLISECONDS,
  formatCount,
  formatDate,
  formatLift,
  formatNumber,
  formatPeriod,
  parseTime,
} from "scripts/format.js";
import {
  DECISIONS,
  getDecisionLabel,
  isUnreachable,
  NO_RESULTS,
  renderLabel,
  TRUST_STATES,
  VERDICTS,
} from "scripts/labels.js";
import { buildUrl } from "scripts/routes.js";
import { renderDefinitions } from "scripts/terms.js";

const ARCHIVE_AFTER_DAYS = 30;
const GROUP_TITLES = {
  attention: "Needs attention",
  decided: "Ready to close",
  running: "Running",
  planned: "Planned",
  archived: `Ended over ${ARCHIVE_AFTER_DAYS} days ago`,
};

export function renderOverview({ parameters }) {
  const experiments = listExperiments();
  const overdueCount = (index.retention ?? []).filter((row) => row.overdue_days > 0).length;
  const filters = html.nav({ class: "filters", "aria-label": "Filter by state" });
  const matchCount = html.p({ class: "visually-hidden", role: "status" });
  const tables = html.div();

  function applyFilters(query) {
    const words = query.toLowerCase().split(/[\s_-]+/);
    const matches = experiments.filter(({ searchText }) =>
      words.every((word) => searchText.includes(word)),
    );
    const groups = Object.entries(GROUP_TITLES)
      .map(([group, title]) => ({
        group,
        title,
        members: matches.filter((match) => match.group === group),
      }))
      .filter(({ members }) => members.length > 0);
    const visibleGroups = groups.filter(
      ({ group }) => !parameters.group || group === parameters.group,
    );
    setChildren(
      filters,
      [{ title: "All", members: matches }, ...groups].map(({ group, title, members }) =>
        renderNavLink(
          {
            id: `filter-${group ?? "all"}`,
            url: buildUrl("experiments", null, { group, query }),
            isCurrent: group === parameters.group,
          },
          title,
          " ",
          html.strong(formatNumber(members.length)),
        ),
      ),
    );
    matchCount.textContent = formatCount(matches.length, "experiment");
    setChildren(
      tables,
      visibleGroups.length > 0
        ? visibleGroups.map(renderGroup)
        : renderHelp("No experiment matches."),
    );
  }

  function handleSearch({ target }) {
    history.replaceState(
      history.state,
      "",
      buildUrl("experiments", null, { ...parameters, query: target.value }),
    );
    applyFilters(target.value);
    document.querySelector(".definitions").replaceWith(renderDefinitions(tables));
  }

  if (experiments.length === 0)
    return renderPageHeading("Experiments", "No experiment is declared yet.");
  applyFilters(parameters.query ?? "");
  return [
    renderPageHeading("Experiments"),
    overdueCount > 0 &&
      renderNotice(
        "warning",
        `Deletion is overdue for ${formatCount(overdueCount, "event name")}. `,
        html.a({ href: buildUrl("retention") }, "See the retention status"),
      ),
    html.div(
      { class: "toolbar" },
      filters,
      html.input({
        type: "search",
        "aria-label": "Search experiments",
        placeholder: "Search",
        value: parameters.query,
        oninput: handleSearch,
      }),
    ),
    matchCount,
    tables,
  ];
}

function listExperiments() {
  const findDecisions = createLookup(index.decisions, "experiment_id");
  const findGoals = createLookup(index.goals, "experiment_id", "variant");
  const getTime = (experiment) => parseTime(experiment.as_of_date ?? "1970-01-01");
  const latestTime = Math.max(...index.experiments.map(getTime));
  const getRank = ({ decision }) => Object.keys(DECISIONS).indexOf(decision);

  return index.experiments
    .map((experiment) => {
      const decisions = findDecisions(experiment).map((row) => ({ ...row, goals: findGoals(row) }));
      const hasDecision = (...names) => decisions.some(({ decision }) => names.includes(decision));
      const hasEnded = experiment.stage === "ended";
      let group = experiment.stage === "planned" ? "planned" : "running";
      if (hasEnded && latestTime - getTime(experiment) > ARCHIVE_AFTER_DAYS * DAY_MILLISECONDS)
        group = "archived";
      else if (
        experiment.trust_state === "unreliable" ||
        hasDecision("unhealthy", "rollback") ||
        decisions.some(isUnreachable)
      )
        group = "attention";
      else if (
        hasEnded ||
        hasDecision("ship") ||
        (hasDecision("futile") && !hasDecision("continue"))
      )
        group = "decided";
      return {
        ...experiment,
        decisions,
        group,
        searchText: [
          experiment.experiment_id,
          experiment.description,
          ...decisions.map((row) => row.variant),
        ]
          .join(" ")
          .toLowerCase(),
        rank: Math.min(Object.keys(DECISIONS).length, ...decisions.map(getRank)),
      };
    })
    .sort((a, b) => a.rank - b.rank || getTime(b) - getTime(a));
}

function renderGroup({ title, members }) {
  const columns = [
    { title: "Experiment", kind: "wide", render: renderName },
    { title: "Decision", term: "decision", kind: "wide", render: renderDecisions },
    members.some(({ decisions }) => decisions.some((row) => row.outlook !== null)) && {
      title: "Outlook",
      term: "outlook",
      kind: "wide",
      render: renderOutlooks,
    },
    { title: "Data health", term: "health", kind: "wide", render: renderTrustState },
  ];
  return html.section(
    html.h2(title),
    renderCard(renderTable({ label: title, kind: "overview", columns, rows: members })),
  );
}

function renderName(experiment) {
  const { experiment_id: id, as_of_date: date, stage } = experiment;
  const dates =
    stage === "planned" ? formatPeriod(experiment) : date && `Data through ${formatDate(date)}`;
  return [html.a({ href: buildUrl("experiment", id) }, id), dates && renderDetailText(dates)];
}

function renderDecisions({ experiment_id: id, decisions }) {
  if (decisions.length === 0) return renderLabel(NO_RESULTS, "badge");
  const renderGoal = ({ variant, metric, lift, verdict }) =>
    html.li(
      html.a({ href: buildUrl("experiment", id, { variant, metric }) }, metric),
      " ",
      lift !== null && html.strong(`${formatLift(lift)} `),
      renderLabel(VERDICTS[verdict]),
    );
  return decisions.map((row) =>
    html.div(
      { class: "decision-summary" },
      renderLabel(getDecisionLabel(row), "badge"),
      " ",
      html.a(
        { href: buildUrl("experiment", id, { variant: row.variant }) },
        html.strong(row.variant),
      ),
      renderDetailText(row.decision_reason),
      row.goals.length > 0 &&
        html.ul({ class: "goals", "aria-label": "Lift of each goal" }, row.goals.map(renderGoal)),
    ),
  );
}

function renderOutlooks({ decisions }) {
  return decisions
    .filter((row) => row.outlook !== null)
    .map((row) =>
      html.p(
        { class: "outlook" },
        decisions.length > 1 && html.strong(`${row.variant}: `),
        row.outlook,
      ),
    );
}

function renderTrustState({ trust_state: state, trust_reason: reason, known_issues: knownIssues }) {
  // The decision's reason already gives the cause of an unreliable result.
  const details = [state !== "unreliable" && reason, knownIssues].filter(Boolean);
  return [renderLabel(TRUST_STATES[state]), details.map((text) => renderDetailText(text))];
}
