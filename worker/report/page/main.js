// Shows what the address names, and keeps it current when a worker serves it.
"use strict";

const REFRESH_MILLISECONDS = 3000;
const RESIZE_MILLISECONDS = 100;

const main = document.querySelector("main");
const contents = JSON.parse(document.getElementById("contents").textContent);
const source = contents ? fileSource(contents) : workerSource();
const scrolls = new Map(); // how far down each address was left
let view = { address: {} }; // what has been fetched for the address, and the reader's choices in it
let status; // the source's latest, unless it gave none
let requests = 0;

function choose(choices) {
  Object.assign(view.choices, choices);
  draw();
}

/** The model's plain name, after the way back to the others. */
function trail({ address: { name }, sent, error }) {
  const back = status?.models > 1 ? `All ${whole(status.models)} models` : error && !sent && "Overview";
  if (!name || !(back || source.live || partsOf(name).key)) return null;
  return element("nav.model", back && link("#", back), element("b", plainName(name)));
}

function sections({ address, sent, error, choices }) {
  if (sent && address.name) return modelPage(sent, address, choices, choose);
  if (sent?.total > 0) return fleetPage(sent, address);
  if (status && (sent || (error && failureIn(status)))) return emptyPage(status);
  return error ? [element("h1", "Nothing to show"), element("p", error)] : [element("p.note", "Loading…")];
}

function draw() {
  keepingPlace(() => {
    patchChildren(main, [trail(view), ...sections(view)].filter(Boolean));
    drawCharts(main);
  });
  view.width = main.clientWidth;
  restoreCursor();
}

function fetchView({ address, sent }) {
  if (!address.name) return source.fleet(queryOf(address));
  return source.story(address.name, sent?.features?.map((feature) => feature.id) ?? []);
}

/** What was last fetched stays, if nothing better can be had. */
async function refresh() {
  const request = ++requests;
  const [checked, fetched] = await Promise.allSettled([source.status(), fetchView(view)]);
  if (request !== requests) return;
  const shown = () => JSON.stringify([view.sent, view.error, status?.models]);
  const before = shown();
  status = checked.value;
  view.error = (checked.reason ?? fetched.reason)?.message;
  // A worker that is recovering lists no models.
  if (!view.error && view.sent?.total && !fetched.value.total) view.error = failureIn(status)?.text;
  if (!view.error) Object.assign(view, { sent: fetched.value, asOf: new Date() });
  keepingPlace(() => showStatus({ ...view, status }, source.live));
  const isAlone = view.sent?.total === 1 && !location.hash && !status?.unavailable?.length;
  if (isAlone) amendAddress({ name: view.sent.models[0].name });
  else if (shown() !== before || !view.sent?.edges) draw();
}

async function navigate(event) {
  const [before, address] = [view.address, currentAddress()];
  const elsewhere = address.name !== before.name;
  if (event) scrolls.set(new URL(event.oldURL).hash, scrollY);
  if (elsewhere) view = { choices: { colours: new Map() } };
  Object.assign(view, { address });
  view.choices.domains = new Map();
  if (elsewhere || address.name) draw();
  if (elsewhere || !address.name) await refresh();
  if (view.address !== address) return;
  if (address.episode && address.episode !== before.episode) showCloseUp();
  else if (elsewhere) scrollTo(0, scrolls.get(location.hash) ?? 0);
}

function showCloseUp() {
  const closeUp = document.getElementById("close-up");
  closeUp?.scrollIntoView();
  closeUp?.querySelector(".chart")?.focus({ preventScroll: true });
}

async function follow() {
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(follow, REFRESH_MILLISECONDS);
  }
}

function showFault() {
  const error = "This page has failed to draw. Reload it, and report a bug if that does not help.";
  showStatus({ error }, true);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", navigate);
addEventListener("error", showFault);
addEventListener("unhandledrejection", showFault);
addEventListener("resize", () => {
  clearTimeout(view.resizing);
  view.resizing = setTimeout(() => main.clientWidth !== view.width && draw(), RESIZE_MILLISECONDS);
});
navigate();
if (source.live) {
  setTimeout(follow, REFRESH_MILLISECONDS);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
}
