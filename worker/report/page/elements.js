// Builds the page's elements. Strings become text nodes, so no name or key is ever read as markup.
"use strict";

/** `selector` is a tag and its classes, such as "p.note". Empty children are skipped. */
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

const withProperties = (node, properties) => Object.assign(node, properties);

const link = (href, ...children) => withProperties(element("a", children), { href });
const button = (id, onclick, ...children) => withProperties(element("button", children), { id, onclick });

/** `key` tells a node from its siblings when the page is patched. */
function keyed(key, node) {
  node.dataset.key = key;
  return node;
}

function tableHead(headings) {
  const cells = headings.map((heading) => withProperties(element("th", heading), { scope: "col" }));
  return element("thead", element("tr", cells));
}

const scrolling = (content) => withProperties(element("div.scrolls", content), { tabIndex: 0 });
const figure = (caption, content) => element("figure", element("figcaption", caption), content);
const severityTag = (severity) => element(`span.severity.${severity}`, `${severity} severity`);

function section(id, heading, explanation, ...children) {
  const parts = [element("h2", heading), element("p.note", explanation), children];
  return withProperties(element("section", parts), { id });
}

function swatch(colour) {
  const node = element("span.swatch");
  node.style.background = colour;
  return node;
}

/** A cluster's colour, name and description, as they appear everywhere. */
function badge(series) {
  const description = series.description && element("span.description", " ", series.description);
  const node = element("span.badge", element("b", swatch(series.colour), series.name), description);
  return withProperties(node, { title: series.label });
}
