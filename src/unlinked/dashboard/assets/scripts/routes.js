// URLs have the form #page/id?parameter=value.

export function buildUrl(page, id = null, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return `#${page}${id === null ? "" : `/${encodeURIComponent(id)}`}${query.size ? `?${query}` : ""}`;
}

export function parseUrl(hash) {
  const [, page, id, query] = hash.match(/^#?([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/s);
  return {
    page,
    // Unlike decodeURIComponent, URLSearchParams accepts a malformed escape.
    id:
      id === undefined
        ? null
        : new URLSearchParams(`id=${id.replace(/[+&]/g, encodeURIComponent)}`).get("id"),
    parameters: Object.fromEntries(new URLSearchParams(query)),
  };
}
