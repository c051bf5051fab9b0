// Element factories. Strings become text nodes, so users' text is never parsed as HTML.

const isPresent = (value) => value !== null && value !== undefined && value !== false;

function createFactories(namespace) {
  const createFactory =
    (tagName) =>
    (...parameters) => {
      const element = document.createElementNS(namespace, tagName);
      const attributes = parameters[0]?.constructor === Object ? parameters.shift() : {};
      for (const [name, value] of Object.entries(attributes)) {
        if (typeof value === "function") element.addEventListener(name.slice(2), value);
        else if (isPresent(value)) element.setAttribute(name, value);
      }
      appendChildren(element, parameters);
      return element;
    };
  return new Proxy({}, { get: (_, tagName) => createFactory(tagName) });
}

/** `html.p({ class: "note", onclick }, ...children)`. The attributes are optional. */
export const html = createFactories("http://www.w3.org/1999/xhtml");
export const svg = createFactories("http://www.w3.org/2000/svg");

/** Appends nested arrays of nodes and strings, and skips null, undefined and false. */
function appendChildren(element, children) {
  for (const child of children.flat(Infinity)) if (isPresent(child)) element.append(child);
}

export function setChildren(element, ...children) {
  element.replaceChildren();
  appendChildren(element, children);
}
