// An experiment's heading and tabs.

import { renderNavLink, renderNotice, renderPageHeading } from "scripts/components.js";
import { index, loadDetail } from "scripts/data.js";
import { html } from "scripts/dom.js";
import { formatDate } from "scripts/format.js";
import { getHealthLabel, renderLabel } from "scripts/labels.js";
import { buildUrl } from "scripts/routes.js";
import { renderHealth } from "scripts/views/health.js";
import { renderMethods } from "scripts/views/methods.js";
import { renderResults } from "scripts/views/results.js";
import { renderSegments } from "scripts/views/segments.js";
import { renderTrends } from "scripts/views/trends.js";

const TABS = [
  { view: undefined, title: "Results", render: renderResults },
  { view: "trends", title: "Over time", render: renderTrends },
  { view: "segments", title: "Segments", render: renderSegments },
  { view: "methods", title: "Methods", render: renderMethods },
  { view: "health", title: "Health", render: renderHealth },
  {
    view: "report",
    title: "Full report",
    render: (context) => TABS.slice(0, -1).map((tab) => html.section(tab.render(context))),
  },
];

export async function renderExperiment({ id, parameters }) {
  const experiment = index.experiments.find((row) => row.experiment_id === id);
  const currentTab = TABS.find((tab) => tab.view === parameters.view);
  if (!experiment || !currentTab) return null;
  const detail = await loadDetail(experiment);
  const renderTab = (tab) =>
    renderNavLink(
      {
        id: `tab-${tab.view ?? "results"}`,
        url: buildUrl("experiment", id, { view: tab.view }),
        isCurrent: tab === currentTab,
      },
      tab.title,
    );
  return [
    renderPageHeading(id, renderLabel(getHealthLabel(experiment)), describePeriod(experiment)),
    detail.checks
      .filter((check) => check.status === "fail" && currentTab.view !== "health")
      .map((check) =>
        renderNotice("negative", html.strong(`Failed check ${check.check_name}: `), check.message),
      ),
    html.nav({ class: "tabs", "aria-label": "Views of this experiment" }, TABS.map(renderTab)),
    currentTab.render({ experiment, detail, parameters }),
  ];
}

function describePeriod({ starts_on: start, ends_on: end, as_of_date: date }) {
  if (date === null) return null;
  const period =
    end === null ? `Since ${formatDate(start)}` : `${formatDate(start)} to ${formatDate(end)}`;
  return ` · ${period} · Data through ${formatDate(date)}`;
}
