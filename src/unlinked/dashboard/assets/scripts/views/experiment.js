// An experiment's heading and tabs. The parameters `variant` and `metric` narrow every tab.

import { renderHelp, renderNavLink, renderPageHeading } from "scripts/components.js";
import { index, loadDetail } from "scripts/data.js";
import { html } from "scripts/dom.js";
import { formatDate, formatPeriod } from "scripts/format.js";
import { renderLabel, TRUST_STATES } from "scripts/labels.js";
import { buildUrl } from "scripts/routes.js";
import { renderHealth, renderTrustNotice } from "scripts/views/health.js";
import { renderMethods } from "scripts/views/methods.js";
import { renderPlan } from "scripts/views/plan.js";
import { renderResults } from "scripts/views/results.js";
import { renderSegments } from "scripts/views/segments.js";
import { renderSummary } from "scripts/views/summary.js";
import { renderTrends } from "scripts/views/trends.js";

const renderSections = (context, ...renderers) =>
  renderers.map((render) => html.section(render(context)));

const TABS = [
  {
    view: undefined,
    title: "Results",
    render: (context) =>
      context.parameters.metric
        ? renderSections(context, renderResults, renderTrends)
        : [renderResults(context), context.experiment.stage === "planned" && renderPlan(context)],
  },
  { view: "trends", title: "Over time", render: renderTrends },
  { view: "segments", title: "Segments", render: renderSegments },
  { view: "methods", title: "Methods", render: renderMethods },
  { view: "health", title: "Health", render: renderHealth },
  {
    view: "report",
    title: "Report",
    render: (context) =>
      context.experiment.stage === "planned"
        ? renderSections(context, renderSummary, renderPlan)
        : renderSections(
            context,
            renderSummary,
            renderResults,
            renderTrends,
            renderSegments,
            renderMethods,
            renderHealth,
          ),
  },
];

export async function renderExperiment({ id, parameters }) {
  const experiment = index.experiments.find((row) => row.experiment_id === id);
  const currentTab = TABS.find((tab) => tab.view === parameters.view);
  if (!experiment || !currentTab) return null;

  const { variant, metric } = parameters;
  const isSelected = (row) =>
    (!variant || row.variant === variant) && (!metric || (row.metric ?? metric) === metric);
  const decisions = index.decisions.filter((row) => row.experiment_id === id && isSelected(row));
  const detail = await loadDetail(experiment);
  // The other tables are looked up from `results`, or describe the whole experiment.
  detail.results = detail.results.filter(isSelected);
  if ((variant && decisions.length === 0) || (metric && detail.results.length === 0)) return null;

  const renderTab = (tab) =>
    renderNavLink(
      {
        id: `tab-${tab.view ?? "results"}`,
        url: buildUrl("experiment", id, { view: tab.view, variant, metric }),
        isCurrent: tab === currentTab,
      },
      tab.title,
    );
  const lastDate = experiment.as_of_date && `Data through ${formatDate(experiment.as_of_date)}`;
  return [
    renderPageHeading(
      id,
      renderLabel(TRUST_STATES[experiment.trust_state]),
      [formatPeriod(experiment), lastDate].map((text) => text && ` · ${text}`),
    ),
    currentTab.view !== "report" && experiment.description && html.p(experiment.description),
    renderTrustNotice(experiment),
    html.nav({ class: "tabs", "aria-label": "Views of this experiment" }, TABS.map(renderTab)),
    (variant || metric) &&
      renderHelp(
        `Showing only ${[metric, variant].filter(Boolean).join(" of ")}. `,
        html.a({ href: buildUrl("experiment", id, { view: currentTab.view }) }, "Show everything"),
      ),
    currentTab.render({ experiment, decisions, detail, parameters }),
  ];
}
