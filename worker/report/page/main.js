// Shows what the address names, and keeps it current when a worker serves it.
"use strict";

const REFRESH_MILLISECONDS = 3000;
const RESIZE_MILLISECONDS = 100;

const main = document.querySelector("main");
const contents = JSON.parse(document.getElementById("contents").textContent);
const source = contents ? fileSource(contents) : workerSource();
const scrolls = new Map(); // how far down each address was left
let view = { address: {} }; // what has been fetched for the address, and the reader's choices in it
let status = null;
let requests = 0;

function choose(choices) {
  Object.assign(view.choices, choices);
  draw();
}

function page() {
  const { address, sent, error, choices } = view;
  const many = status?.models > 1;
  const { name } = address;
  const back = (many || (error && !sent)) && link("#", many ? `All ${whole(status.models)} models` : "Overview");
  const title = name && (back || source.live || partsOf(name).key) && element("nav.model", back, element("b", plainName(name)));
  if (sent && name) return [title, ...modelPage(sent, address, choices, choose)];
  if (sent?.total > 0) return fleetPage(sent, address);
  if (status && (sent || (error && noticesOf(status).some((each) => each.title)))) return [title, ...emptyPage(status)];
  return [title, error ? [element("h1", "Nothing to show"), element("p", error)] : element("p.note", "Loading…")].flat();
}

function draw() {
  keepingPlace(() => {
    patchChildren(main, page().filter(Boolean));
    drawCharts(main);
  });
  view.width = main.clientWidth;
  restoreCursor();
}

function fetchView({ address, sent }) {
  if (!address.name) return source.fleet(queryOf(address));
  return source.story(address.name, sent?.features?.map((feature) => feature.id) ?? []);
}


async function refresh() {
  const request = ++requests;
  const { sent, error } = view;
  const models = status?.models;
  const checked = source.status().then(
    (answer) => request === requests && (status = answer),
    (failure) => request === requests && ((status = null), (view.error = failure.message)),
  );
  const [answer] = await Promise.all([fetchView(view).catch((failure) => failure), checked]);
  if (request !== requests) return;
  if (answer instanceof Error) view.error = answer.message;
  else if (status && !isPartial(answer)) Object.assign(view, { sent: answer, error: null, asOf: new Date() });
  else if (status) view.error = "Some models cannot be read just now.";
  keepingPlace(() => showStatus({ ...view, status }, source.live));
  if (view.sent?.total === 1 && !location.hash && !status?.unavailable?.length) {
    return amendAddress({ name: view.sent.models[0].name });
  }
  const same = JSON.stringify([sent, error, models]) === JSON.stringify([view.sent, view.error, status?.models]);
  if (!same || !view.sent?.edges) draw();
}

/** A worker that is recovering lists none of its models. The last full list is then of more use. */
const isPartial = (answer) => answer.total === 0 && view.sent?.total > 0 && noticesOf(status).some((each) => each.title);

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

function showFault() {
  showStatus({ ...view, error: "This page has failed to draw. Reload it, and report a bug if that does not help." }, true);
}
