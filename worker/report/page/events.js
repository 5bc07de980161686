// The events as sentences, in the order they happened.
"use strict";

const FAMILIES = { drift: "Drift", data: "Data", cluster: "Clusters" };
const FEW_EVENTS = 30;

function eventsSection(story, choices, choose) {
  if (!story.events.length) return section("events", "Events", "Nothing has happened yet.");
  const familyOf = (event) => event.type.split(".")[0];
  const counts = d3.rollup(story.events, (events) => events.length, familyOf);
  const usual = story.events.length > FEW_EVENTS && counts.has("drift") ? "drift" : "all";
  const family = choices.family ?? usual;
  const tab = (name, label, count) =>
    withProperties(element("button", `${label} (${whole(count)})`), {
      id: `family-${name}`,
      ariaPressed: name === family,
      onclick: () => choose({ family: name }),
    });
  const tabs = Object.entries(FAMILIES)
    .filter(([name]) => counts.has(name))
    .map(([name, label]) => tab(name, label, counts.get(name)));
  const shown = story.events.filter((event) => family === "all" || familyOf(event) === family);
  return section(
    "events",
    "Events",
    "What driftnest reported, and when it did.",
    element("p.controls", tab("all", "All", story.events.length), tabs),
    element(
      "ol.scrolls",
      shown.map((event) => eventLine(story, event)),
    ),
  );
}

function eventLine(story, event) {
  const cluster = story.bySize.find((each) => each.id === event.cluster);
  const kind = EPISODES[event.type.split(".")[1]];
  const when = event.time == null ? `offset ${whole(event.offset)}` : minute(event.time);
  return element(
    "li",
    element("span.when", when),
    element("span.type", swatch((cluster ?? kind)?.colour ?? "#9aa3b0"), event.type),
    element("span", event.summary),
  );
}
