// Layout shared by the views.

import { html } from "scripts/dom.js";
import { formatPValue, formatStatus, MISSING } from "scripts/format.js";
import { renderTerm } from "scripts/terms.js";

/**
 * A real table, which the stylesheet stacks into cards on a phone. Explicit roles keep its semantics
 * there. A column has `title` and `render(row)`, and optionally `term`, `kind` (a CSS class) and
 * `header` (content in place of the title). The first column holds the row headers.
 */
export function renderTable({ label, kind, columns, rows }) {
  const visibleColumns = columns.filter(Boolean);
  const renderHeader = (column) =>
    html.th(
      { scope: "col", role: "columnheader", class: column.kind },
      column.header ?? (column.term ? renderTerm(column.term, column.title) : column.title),
    );
  const renderCell = (row, column, columnIndex) =>
    columnIndex === 0
      ? html.th({ scope: "row", role: "rowheader", class: column.kind }, column.render(row))
      : html.td(
          { role: "cell", class: column.kind, "data-title": column.title },
          column.render(row),
        );
  return html.table(
    { role: "table", class: kind, "aria-label": label },
    html.thead({ role: "rowgroup" }, html.tr({ role: "row" }, visibleColumns.map(renderHeader))),
    html.tbody(
      { role: "rowgroup" },
      rows.map((row) =>
        html.tr(
          { role: "row" },
          visibleColumns.map((column, i) => renderCell(row, column, i)),
        ),
      ),
    ),
  );
}

/** An estimate with its interval in parentheses. */
export function renderEstimate(
  { estimate, lower, upper },
  formatEstimate,
  formatLimit = formatEstimate,
) {
  if (estimate === null) return MISSING;
  const hasInterval = lower !== null && upper !== null;
  return [
    html.span({ class: "estimate" }, formatEstimate(estimate)),
    " ",
    html.span(
      { class: "limits" },
      hasInterval ? `(${formatLimit(lower)} to ${formatLimit(upper)})` : "(no interval)",
    ),
  ];
}

export function renderDetailText(...children) {
  return [" ", html.span({ class: "detail" }, children)];
}

/**
 * Footnotes for the statuses of `rows` that are not ok. Rows that share a status share a number.
 * Returns `renderMarker(row)` and the list of notes.
 */
export function createCaveats(rows) {
  const statuses = [...new Set(rows.map((row) => row.status))].filter(
    (status) => status && status !== "ok",
  );
  return {
    renderMarker(row) {
      const number = statuses.indexOf(row.status) + 1;
      return (
        number > 0 && [
          " ",
          html.span({ class: "caveat-marker", title: formatStatus(row.status) }, `note ${number}`),
        ]
      );
    },
    notes: renderNotes(statuses.map((status, i) => [`note ${i + 1}`, status])),
  };
}

/** `notes` are pairs of a marker's text and a status. */
export function renderNotes(notes) {
  const renderNote = ([marker, status]) =>
    html.li(html.span({ class: "caveat-marker" }, marker), " ", formatStatus(status));
  return notes.length > 0 && html.ul({ class: "caveats" }, notes.map(renderNote));
}

export function createNumberColumn(title, field, format, term) {
  return { title, term, kind: "number", render: (row) => format(row[field]) };
}

/** A column of estimates with their intervals. */
export function createRangeColumn(title, render, term) {
  return { title, term, kind: "number range", render };
}

export const P_VALUE_COLUMN = createNumberColumn("p-value", "p_value", formatPValue, "pValue");

export const renderCard = (...children) => html.div({ class: "card" }, children);

export const renderHelp = (...children) => html.p({ class: "help" }, children);
export const renderNotice = (tone, ...children) => html.div({ class: `notice ${tone}` }, children);

export function renderPageHeading(title, ...subtitle) {
  return [html.h1({ tabindex: -1 }, title), subtitle.length > 0 && renderHelp(subtitle)];
}

/** A navigation link. Its id lets the focus survive the render that follows a click. */
export function renderNavLink({ id, url, isCurrent }, ...children) {
  return html.a({ id, href: url, "aria-current": isCurrent && "page" }, children);
}
