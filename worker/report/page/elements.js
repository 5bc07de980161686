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
