// The page of one model: its sections in order, with the legend and the footnotes.
"use strict";

const DESCRIBED_LAYERS = 6; // With more, the legend has room only for names.

function modelPage(sent, address, choices, choose) {
  if (!sent.edges) {
    return [
      element("h1", "Still warming up"),
      element("p", "It has had too few points with values to find patterns in."),
    ];
  }
  const story = prepare(sent, choices, address);
  const drawn = (...parts) => parts.map((part) => part(story, choices, choose));
  const charts = story.clusters.length
    ? [
        ...drawn(sharesSection, lifelinesSection, profilesSection, meansSection),
        element("div.panels", drawn(trailsSection, hoursSection)),
      ]
    : drawn(meansSection);
  return [
    headline(story),
    leftOutNote(story),
    element("div.toolbar", story.clusters.length > 0 && legend(story, choices, choose), zoomControls(story)),
    address.episode ? closeUpSection(story, choices, address.episode) : neighboursSection(story, choices),
    ...charts,
    ...drawn(eventsSection),
    footer(story),
  ];
}

/** Stays in sight, so that a colour can be looked up beside any chart. */
function legend(story, { focus, everyCluster }, choose) {
  const pick = (series) =>
    withProperties(
      button(
        `focus-${series.id}`,
        () => choose({ focus: focus === series.id ? null : series.id }),
        badge(series),
      ),
      { ariaPressed: focus === series.id },
    );
  const fold = () => choose({ everyCluster: !everyCluster, focus: null });
  const more =
    story.minor > 0 && button("every-cluster", fold, `${everyCluster ? "Fold" : "Show"} small clusters`);
  const form = story.layers.length > DESCRIBED_LAYERS ? "div.scrolls.terse" : "div.scrolls";
  return withProperties(element(form, more, story.layers.map(pick)), { id: "legend" });
}

function leftOutNote({ bySize, features, clustersLeftOut, featuresLeftOut, eventsLeftOut, pointsForgotten }) {
  const leftOut = [
    clustersLeftOut && `${counted(clustersLeftOut, "cluster")} smaller than the ${bySize.length} shown`,
    featuresLeftOut &&
      `${counted(featuresLeftOut, "feature")} less telling than the ${features.length} shown`,
    eventsLeftOut && counted(eventsLeftOut, "older event"),
    pointsForgotten && `the first ${counted(pointsForgotten, "point")}`,
  ].filter(Boolean);
  return (
    leftOut.length > 0 && element("p.note.left-out", `Left out to keep this page small: ${listed(leftOut)}.`)
  );
}

function footer(story) {
  const about =
    `${story.timeScales} ${story.timed ? "Times are UTC. " : ""}` +
    "Late points, empty points and the first few, which set the scale, are not counted. " +
    `Messages call this model ${story.name}. It is of generation ${story.generation}, ` +
    `has the engine ${story.engine}, and is shown up to offset ${whole(story.offset)}.`;
  return element(
    "footer",
    [...story.notes, about].map((text) => element("p.note", text)),
  );
}
