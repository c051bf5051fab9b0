// The tables that payload.py embeds.

export const index = JSON.parse(document.getElementById("index").textContent);

/** The detail tables of a row of `index.experiments` or `index.surveys`. */
export function loadDetail(indexRow) {
  const encoded = document.getElementById(`detail-${indexRow.detail_index}`).textContent;
  const bytes = Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

/** Arrays of the rows that agree on `columns`, in order of first appearance. */
export function groupRows(rows, ...columns) {
  return [...Map.groupBy(rows, (row) => getKey(row, columns)).values()];
}

/** A function from any row to those of `rows` that agree with it on `columns`. */
export function createLookup(rows, ...columns) {
  const groups = Map.groupBy(rows, (row) => getKey(row, columns));
  return (row) => groups.get(getKey(row, columns)) ?? [];
}

function getKey(row, columns) {
  return JSON.stringify(columns.map((column) => row[column]));
}
