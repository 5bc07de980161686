// A key beside the other keys of its partition.
"use strict";

const FEATURES_BESIDE = 4;

function neighboursInWords({ trace: { neighbours } }) {
  return neighbours
    ? `Blue is the median and the middle half of ${counted(neighbours.keys, "other key")}.`
    : "";
}

function neighboursSection(story, choices) {
  if (!story.trace.neighbours) return null;
  const worst = (feature) =>
    d3.max(story.episodes, (each) =>
      each.changes.some(({ name }) => name === feature.name) ? each.rank : 0,
    );
  const indexes = d3.sort(d3.range(story.features.length), (index) => -(worst(story.features[index]) ?? 0));
  const shown = d3.sort(indexes.slice(0, FEATURES_BESIDE));
  return section(
    "neighbours",
    "Beside its neighbours",
    `Black is this key. ${neighboursInWords(story)}`,
    element(
      "div.panels",
      shown.map((index) => traceFigure(story, choices, "neighbours", index)),
    ),
  );
}
