// The events as sentences, in the order they happened.
"use strict";

const FAMILIES = { drift: "Changes", data: "Data", cluster: "Clusters" };
const FEW_EVENTS = 30;

function eventsSection(story, choices, choose) {
  const events = story.events.filter((event) => story.frame.holds(event.at));
  if (!events.length) return section("events", "Events", "Nothing was reported in this stretch.");
  const familyOf = (event) => event.type.split(".")[0];
  const counts = d3.rollup(events, (events) => events.length, familyOf);
  choices.family ??= events.length > FEW_EVENTS && counts.has("drift") ? "drift" : "all";
  const family = counts.has(choices.family) ? choices.family : "all";
  const tab = (name, label, count) =>
    withProperties(
      button(`family-${name}`, () => choose({ family: name }), `${label} (${whole(count)})`),
      { ariaPressed: name === family },
    );
  const tabs = Object.entries(FAMILIES)
    .filter(([name]) => counts.has(name))
    .map(([name, label]) => tab(name, label, counts.get(name)));
  const shown = events.filter((event) => family === "all" || familyOf(event) === family);
  const episodes = new Map(story.episodes.map((episode) => [episode.id, episode]));
  const line = (event) => eventLine(story, event, episodes.get(event.episode));
  return section(
    "events",
    "Events",
    "What driftnest reported, and when it did.",
    element("p.controls", tab("all", "All", events.length), tabs),
    scrolling(element("ol", shown.map(line))),
  );
}

function eventLine(story, event, episode) {
  const { label, colour = "#9aa3b0" } = EVENTS[event.type];
  const cluster = story.bySize.find((each) => each.id === event.cluster);
  const line = element(
    "li",
    element("span.when", event.time == null ? `offset ${whole(event.offset)}` : minute(event.time)),
    element(
      "span.type",
      swatch(cluster?.colour ?? colour),
      episode ? closeUpLink(story, episode, label) : label,
    ),
    element("span", event.summary),
  );
  return keyed(`${event.offset} ${event.type}`, line);
}
