// Puts the page together, and keeps it current when a worker serves it.
"use strict";

const REFRESH_MILLISECONDS = 3000;
const RESIZE_MILLISECONDS = 100;
const DESCRIBED_LAYERS = 6; // With more, the legend has room only for names.

const main = document.getElementById("story");
const contents = JSON.parse(document.getElementById("contents").textContent);
const source = contents ? fileSource(contents) : workerSource();
const view = { sent: null, choices: null, search: "", listing: "", width: 0, request: 0 };
const showModels = modelList(document.getElementById("models"), source, (search) => {
  view.search = search;
  refresh();
});

function choose(choices) {
  Object.assign(view.choices, choices);
  draw();
}

/** Stays in sight, so that a colour can be looked up beside any chart. */
function legend(story) {
  const button = (series) =>
    withProperties(element("button", badge(series)), {
      id: `focus-${series.id}`,
      ariaPressed: view.choices.focus === series.id,
      onclick: () => choose({ focus: view.choices.focus === series.id ? null : series.id }),
    });
  const { everyCluster } = view.choices;
  const more = withProperties(element("button.more", `${everyCluster ? "Fold" : "Show"} small clusters`), {
    id: "every-cluster",
    onclick: () => choose({ everyCluster: !everyCluster, focus: null }),
  });
  const buttons = [story.minor > 0 && more, story.layers.map(button)];
  const form = story.layers.length > DESCRIBED_LAYERS ? "div.scrolls.terse" : "div.scrolls";
  return withProperties(element(form, buttons), { id: "legend" });
}

function footnotes(story) {
  const { bySize, features, clustersLeftOut, featuresLeftOut, eventsLeftOut, pointsForgotten } = story;
  const leftOut = [
    clustersLeftOut && `${counted(clustersLeftOut, "cluster")} smaller than the ${bySize.length} shown`,
    featuresLeftOut &&
      `${counted(featuresLeftOut, "feature")} that varied less than the ${features.length} shown`,
    eventsLeftOut && counted(eventsLeftOut, "older event"),
    pointsForgotten && `the first ${counted(pointsForgotten, "point")}`,
  ].filter(Boolean);
  return [
    leftOut.length > 0 && element("p.note.left-out", `Left out to keep this page small: ${listed(leftOut)}.`),
    element(
      "p.note",
      `Model ${story.name}, generation ${story.generation}, up to offset ${whole(story.offset)}. ` +
        `Engine ${story.engine}. ${story.timeScales} ${story.timed ? "Times are UTC. " : ""}` +
        "Late points, empty points and the first few, which set the scale, are not counted.",
    ),
  ];
}

function sections(sent) {
  if (!sent)
    return [element("h1", "No points yet"), element("p", "A model appears with its first valid point.")];
  if (!sent.edges) {
    const why = `${sent.name} has had too few points with values to find patterns in.`;
    return [element("h1", "Still warming up"), element("p", why)];
  }
  const story = prepare(sent, view.choices);
  const drawn = (...parts) => parts.map((part) => part(story, view.choices, choose));
  const charts = story.clusters.length
    ? [
        ...drawn(sharesSection, lifelinesSection, profilesSection, meansSection),
        element("div.panels", drawn(trailsSection, hoursSection)),
      ]
    : drawn(meansSection);
  const [leftOut, about] = footnotes(story);
  const top = [headline(story), leftOut, story.clusters.length > 0 && legend(story)].filter(Boolean);
  return [...top, ...charts, ...drawn(eventsSection), element("footer", about)];
}

/** Draws everything anew, and leaves the reader's focus and scrolling where they were. */
function draw() {
  const focused = document.activeElement.id;
  const scrolled = [...main.querySelectorAll(".scrolls")].map((box) => [box.scrollLeft, box.scrollTop]);
  const { scrollX, scrollY } = window;
  main.replaceChildren(...sections(view.sent));
  tip.hidden = true;
  view.width = main.clientWidth;
  drawCharts(main);
  main.querySelectorAll(".scrolls").forEach((box, index) => box.scrollTo(...(scrolled[index] ?? [0, 0])));
  window.scrollTo(scrollX, scrollY);
  document.getElementById(focused)?.focus({ preventScroll: true });
}

async function load() {
  const listing = await source.list(view.search);
  const name = decodeURIComponent(location.hash.slice(1)) || view.sent?.name || listing.models[0]?.name;
  return { listing, name, sent: name && (await source.story(name).catch((error) => error)) };
}

async function refresh() {
  const request = ++view.request;
  const status = document.getElementById("status");
  try {
    const { listing, name, sent } = await load();
    if (request !== view.request) return;
    const listingText = JSON.stringify([listing, name, view.search]);
    if (listingText !== view.listing) showModels(listing, name);
    view.listing = listingText;
    if (sent instanceof Error) throw sent;
    show(sent);
    status.textContent = source.live ? `Live, as of ${new Date().toLocaleTimeString("en-GB")}` : "";
    status.className = "";
  } catch (error) {
    status.textContent = `${error.message}${source.live ? " Trying again." : ""}`;
    status.className = "failed";
  }
}

/** A chart under the pointer, or an open menu, is not redrawn from under the reader. */
function show(sent) {
  const sameModel = view.width > 0 && sent?.name === view.sent?.name;
  const mark = (story) => [story?.generation, story?.offset, story?.events?.length].join();
  const inUse =
    main.querySelector("select:focus:hover") || (!tip.hidden && main.querySelector(".chart:hover"));
  if (sameModel && (mark(sent) === mark(view.sent) || inUse)) return;
  if (!sameModel) view.choices = { colours: new Map() };
  view.sent = sent;
  draw();
}

async function follow() {
  if (!document.hidden || !view.width) await refresh();
  if (source.live) setTimeout(follow, REFRESH_MILLISECONDS);
}

addEventListener("hashchange", refresh);
addEventListener("resize", () => {
  clearTimeout(view.resizing);
  view.resizing = setTimeout(
    () => view.width && main.clientWidth !== view.width && draw(),
    RESIZE_MILLISECONDS,
  );
});
follow();
