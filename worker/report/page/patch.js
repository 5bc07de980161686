// Makes the page like a fresh copy by changing only what differs, so that the reader's scrolling, focus,
// selection and open menus outlast a refresh.
"use strict";

const CARRIED = ["onclick", "onchange", "oninput", "optionsFor"];

const identityOf = (node) => `${node.nodeName} ${node.id || node.dataset?.key || node.classList?.[0] || ""}`;

/** Keeps the chart or section in the middle of the window where it is, whatever `change` does above it. */
function keepingPlace(change) {
  const topOf = (node) => node.getBoundingClientRect().top;
  const anchor = [...document.querySelectorAll("section, .chart")].findLast(
    (node) => topOf(node) < innerHeight / 2,
  );
  const [before, scrolled] = [anchor && topOf(anchor), scrollY > 0];
  change();
  if (scrolled && anchor?.isConnected) scrollBy(0, topOf(anchor) - before);
}

/** Children with the same identity are matched in order. */
function patchChildren(parent, fresh) {
  const spare = d3.group(parent.childNodes, identityOf);
  const wanted = fresh.map((node) => {
    const old = spare.get(identityOf(node))?.shift();
    return old ? patchNode(old, node) : node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  // Moving a node takes the focus and the selection from it, so the others move round it.
  const inUse = [document.activeElement, getSelection().anchorNode];
  let next = parent.firstChild;
  for (const node of wanted) {
    const stays = node === next || (node.parentNode === parent && inUse.some((each) => node.contains(each)));
    if (!stays) parent.insertBefore(node, next);
    next = node.nextSibling;
  }
}

function patchNode(old, fresh) {
  if (old instanceof Text) return patchText(old, fresh.data);
  const { value } = fresh;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style")
      old.style.cssText = value; // The page's policy refuses the attribute.
    else old.setAttribute(name, value);
  }
  for (const name of CARRIED) if (name in fresh) old[name] = fresh[name];
  if (!old.optionsFor) patchChildren(old, [...fresh.childNodes]);
  if (old.matches(":is(input, select):not(:focus)")) old.value = value;
  return old;
}

/** Replaces only the middle that differs, which leaves a selection of the rest as it is. */
function patchText(node, text) {
  const { data } = node;
  if (data === text) return node;
  const shorter = Math.min(data.length, text.length);
  let [head, tail] = [0, 0];
  while (head < shorter && data[head] === text[head]) head++;
  while (head + tail < shorter && data.at(-1 - tail) === text.at(-1 - tail)) tail++;
  node.replaceData(head, data.length - head - tail, text.slice(head, text.length - tail));
  return node;
}
