// The list of surveys, and each survey's estimates, comparisons and coefficients.

import {
  createCaveats,
  createNumberColumn,
  createRangeColumn,
  P_VALUE_COLUMN,
  renderCard,
  renderEstimate,
  renderHelp,
  renderPageHeading,
  renderTable,
} from "scripts/components.js";
import { createLookup, groupRows, index, loadDetail } from "scripts/data.js";
import { html } from "scripts/dom.js";
import { formatNumber, formatPercent, formatSetting, formatSignificant } from "scripts/format.js";
import { createPlotColumn } from "scripts/interval-plot.js";
import { buildUrl } from "scripts/routes.js";
import { renderTerm } from "scripts/terms.js";

const DESIGN_DESCRIPTIONS = {
  direct: "Asked directly",
  warner: "Asked at random as the question or as its opposite",
  forced: "Some answers were forced to yes or no at random",
  unrelated: "Some respondents answered a harmless question instead, at random",
  crosswise: "Respondents said only whether their answer matches that to a harmless question",
  k_ary: "Some answers were replaced by a random choice",
  one_bit: "Each respondent's value was reduced to one randomized yes or no",
  unrelated_two_group: "Two groups each answered either this or a harmless question, by chance",
  cheating_detection: "Two groups had some answers forced, which shows how many always say no",
  stochastic_lie_detector: "Two groups had some answers reversed, which shows how many lie",
};

const formatEpsilon = (epsilon) =>
  epsilon === null ? "unbounded" : formatNumber(epsilon, { decimals: 2 });
const createIntervalGetter =
  (column, prefix = "") =>
  (row) => ({
    estimate: row[prefix + column],
    lower: row[`${prefix}ci_lower`],
    upper: row[`${prefix}ci_upper`],
  });

export function renderSurveyList() {
  const columns = [
    {
      title: "Survey",
      kind: "wide",
      render: (row) => html.a({ href: buildUrl("survey", row.survey_id) }, row.survey_id),
    },
    createNumberColumn("Questions", "question_count", formatNumber),
    createNumberColumn("With a caveat", "caveat_count", formatNumber),
    createNumberColumn("Respondents", "respondents", formatNumber),
    createNumberColumn("Total ε", "survey_epsilon", formatEpsilon, "epsilon"),
  ];
  return [
    renderPageHeading(
      "Surveys",
      "Respondents randomize their answers, so no single answer can be trusted. The estimates take that noise out.",
    ),
    index.surveys.length > 0
      ? renderCard(renderTable({ label: "Surveys", columns, rows: index.surveys }))
      : renderHelp("No survey is declared yet."),
  ];
}

export async function renderSurvey({ id }) {
  const survey = index.surveys.find((row) => row.survey_id === id);
  if (!survey) return null;
  const detail = await loadDetail(survey);
  const findComparisons = createLookup(detail.comparisons, "question_id");
  const findCoefficients = createLookup(detail.coefficients, "question_id");
  return [
    renderPageHeading(
      id,
      "Total ",
      renderTerm("epsilon", "privacy loss ε"),
      `: ${formatEpsilon(survey.survey_epsilon)}. Parentheses and bars show `,
      renderTerm("confidenceInterval", `${formatSetting(1 - survey.alpha)} confidence intervals`),
      ".",
    ),
    groupRows(detail.results, "question_id").map((rows) => {
      const [question] = rows;
      const categoryColumn = rows.some(
        (row) => row.category !== "yes" && row.category !== null,
      ) && { title: "Answer", render: (row) => row.category };
      return html.section(
        html.h2(question.question_id),
        renderHelp(
          `${DESIGN_DESCRIPTIONS[question.design] ?? "Its design is invalid"}. ε per answer: ${formatEpsilon(question.epsilon)}. ε for the most frequent respondent: ${formatEpsilon(question.epsilon_total)}.`,
        ),
        renderEstimates(rows, categoryColumn),
        renderComparisons(findComparisons(question), categoryColumn, getValueRange(rows)),
        renderCoefficients(findCoefficients(question)),
      );
    }),
  ];
}

/** A card whose first column is `describeRow`, with the rows' caveats below. */
function renderSurveyTable({ title, help, rowTitle, describeRow, columns, rows }) {
  if (rows.length === 0) return null;
  const caveats = createCaveats(rows);
  const firstColumn = {
    title: rowTitle,
    kind: "wide",
    render: (row) => [describeRow(row), caveats.renderMarker(row)],
  };
  const waveColumn = rows.some((row) => row.wave !== null) && {
    title: "Wave",
    render: (row) => row.wave,
  };
  return renderCard(
    html.h3(title),
    help && renderHelp(help),
    renderTable({
      label: `${title} for ${rows[0].question_id}`,
      kind: "results",
      columns: [firstColumn, waveColumn, ...columns],
      rows,
    }),
    caveats.notes,
  );
}

function renderEstimates(rows, categoryColumn) {
  const isMean = rows.some((row) => row.value_estimate !== null);
  const getInterval = createIntervalGetter("estimate", isMean ? "value_" : "");
  const isWeighted = rows.some(
    (row) =>
      row.effective_sample_size !== null &&
      Math.round(row.effective_sample_size) !== row.respondents,
  );
  return renderSurveyTable({
    title: "Estimates",
    rowTitle: "Group",
    describeRow: (row) => (row.is_total ? "Everyone" : `${row.segment_name}: ${row.segment_value}`),
    rows,
    columns: [
      categoryColumn,
      createNumberColumn("Respondents", "respondents", formatNumber),
      isWeighted &&
        createNumberColumn(
          "Effective size",
          "effective_sample_size",
          formatNumber,
          "effectiveSize",
        ),
      createRangeColumn(isMean ? "Mean" : categoryColumn ? "Share" : "Share of yes", (row) =>
        renderEstimate(getInterval(row), isMean ? formatSignificant : formatPercent),
      ),
      createPlotColumn(
        rows,
        getInterval,
        isMean ? { isSigned: false } : { multiplier: 100, suffix: "%", isSigned: false },
      ),
    ],
  });
}

function describeFinding({ estimate, lower, upper }, higherText, lowerText) {
  if (estimate === null || lower === null) return "No estimate";
  if (lower > 0) return html.strong(higherText);
  return upper < 0 ? html.strong(lowerText) : html.span({ class: "subtle" }, "No clear difference");
}

/** For a question that estimates a mean: `value_max` minus `value_min`. Otherwise null. */
function getValueRange(rows) {
  const row = rows.find((row) => row.value_estimate !== null && row.ci_upper > row.ci_lower);
  return row ? (row.value_ci_upper - row.value_ci_lower) / (row.ci_upper - row.ci_lower) : null;
}

/** A difference is a fraction, also for a mean, where it is a fraction of `valueRange`. */
function renderComparisons(rows, categoryColumn, valueRange) {
  const scale = valueRange ?? 100;
  const getInterval = (row) => {
    const [estimate, lower, upper] = [row.difference, row.ci_lower, row.ci_upper].map(
      (value) => value && scale * value,
    );
    return { estimate, lower, upper };
  };
  const formatLimit = (value) =>
    formatSignificant(value, { isSigned: true, ...(!valueRange && { decimals: 1 }) });
  const formatEstimate = (value) => formatLimit(value) + (valueRange ? "" : " pp");
  return renderSurveyTable({
    title: "Comparisons",
    help: valueRange
      ? "Each group's mean minus that of its reference."
      : "Each group's share minus that of its reference, in percentage points (pp).",
    rowTitle: "Groups",
    describeRow: (row) =>
      `${row.segment_name}: ${row.segment_value} against ${row.reference_value}`,
    rows,
    columns: [
      categoryColumn,
      P_VALUE_COLUMN,
      createRangeColumn("Difference", (row) =>
        renderEstimate(getInterval(row), formatEstimate, formatLimit),
      ),
      createPlotColumn(rows, getInterval, {}),
      {
        title: "Finding",
        kind: "verdict",
        render: (row) => describeFinding(getInterval(row), "Higher", "Lower"),
      },
    ],
  });
}

function renderCoefficients(rows) {
  const getInterval = createIntervalGetter("coefficient");
  const formatOdds = (value) => formatSignificant(Math.exp(value));
  const formatSigned = (value) => formatSignificant(value, { isSigned: true });
  const isIntercept = (row) => row.term === "intercept";
  return renderSurveyTable({
    title: "Coefficients",
    help: "A logistic regression of the true answer. The intercept gives the odds of yes when every other term is zero.",
    rowTitle: "Term",
    describeRow: (row) => row.term,
    rows,
    columns: [
      P_VALUE_COLUMN,
      createRangeColumn(
        "Odds ratio",
        (row) => renderEstimate(getInterval(row), formatOdds),
        "oddsRatio",
      ),
      createRangeColumn("Coefficient", (row) => renderEstimate(getInterval(row), formatSigned)),
      createPlotColumn(rows, getInterval, {}),
      {
        title: "Finding",
        kind: "verdict",
        render: (row) =>
          isIntercept(row)
            ? "Baseline"
            : describeFinding(getInterval(row), "More likely", "Less likely"),
      },
    ],
  });
}
