// Renders the view that the URL names.

import { renderHelp, renderNavLink, renderPageHeading } from "scripts/components.js";
import { index } from "scripts/data.js";
import { html, setChildren } from "scripts/dom.js";
import { formatDate } from "scripts/format.js";
import { buildUrl, parseUrl } from "scripts/routes.js";
import { renderDefinitions } from "scripts/terms.js";
import { renderExperiment } from "scripts/views/experiment.js";
import { renderOverview } from "scripts/views/overview.js";
import { renderRetention } from "scripts/views/retention.js";
import { renderSurvey, renderSurveyList } from "scripts/views/surveys.js";

const SECTIONS = [
  {
    page: "experiments",
    title: "Experiments",
    half: "experiment",
    views: { experiments: renderOverview, experiment: renderExperiment },
  },
  {
    page: "surveys",
    title: "Surveys",
    half: "survey",
    views: { surveys: renderSurveyList, survey: renderSurvey },
  },
  {
    page: "retention",
    title: "Retention",
    half: "experiment",
    views: { retention: renderRetention },
  },
].filter((section) => section.page in index);

const main = document.querySelector("main");
const scrollOffsets = new Map();

function renderNotFound({ page, id, parameters }) {
  return [
    renderPageHeading(
      "Not found",
      `This file has nothing at “${[page, id, parameters.view, parameters.variant, parameters.metric].filter(Boolean).join(" / ")}”. It may have been renamed or removed.`,
    ),
    html.p(html.a({ href: buildUrl(SECTIONS[0].page) }, `See all ${SECTIONS[0].page}`)),
  ];
}

/** A view returns null if the URL names something that doesn't exist. */
async function renderRoute() {
  const hash = location.hash;
  const route = parseUrl(hash);
  route.page ||= SECTIONS[0].page;
  const section = SECTIONS.find(({ views }) => Object.hasOwn(views, route.page));
  const content = (await section?.views[route.page](route)) ?? renderNotFound(route);
  if (hash !== location.hash) return;

  const exportedAt = index.exported_at[section?.half];
  const focusedId = document.activeElement.id;
  setChildren(
    document.querySelector("header nav"),
    SECTIONS.map((item) =>
      renderNavLink({ url: buildUrl(item.page), isCurrent: item === section }, item.title),
    ),
  );
  setChildren(
    main,
    content,
    exportedAt && html.footer(renderHelp(`Exported ${formatDate(exportedAt)} UTC.`)),
  );
  main.append(renderDefinitions(main));
  const headings = [main.querySelector("h1"), main.querySelector(".tabs [aria-current]")].filter(
    Boolean,
  );
  document.title = [...headings.map((heading) => heading.textContent), "unlinked"].join(" · ");

  const focusTarget = main.querySelector(`nav [id="${focusedId}"]`);
  if (main.dataset.url !== undefined) (focusTarget ?? headings[0]).focus({ preventScroll: true });
  // A history entry has a state only if it was rendered before, as after the back button.
  if (history.state) scrollTo(0, scrollOffsets.get(location.href) ?? 0);
  else if (!focusTarget) scrollTo(0, 0);
  history.replaceState({ isVisited: true }, "");
  main.dataset.url = hash;
}

history.scrollRestoration = "manual";
addEventListener("hashchange", (event) => {
  scrollOffsets.set(event.oldURL, scrollY);
  renderRoute();
});
renderRoute();
