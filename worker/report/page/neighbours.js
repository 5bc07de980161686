// A key beside the other keys of its partition.
"use strict";

const FEATURES_BESIDE = 4;

function neighboursInWords({ trace: { neighbours } }) {
  return neighbours
    ? `Blue is the median and the middle half of ${counted(neighbours.keys, "other key")}.`
    : "";
}

function neighboursSection(story, choices) {
  if (!story.trace.neighbours && !story.compared) return null;
  const worst = (feature) =>
    d3.max(story.episodes, (each) =>
      each.changes.some(({ name }) => name === feature.name) ? each.rank : 0,
    );
  const indexes = d3.sort(d3.range(story.features.length), (index) => -(worst(story.features[index]) ?? 0));
  const shown = d3.sort(indexes.slice(0, FEATURES_BESIDE));
  const panels = (seen, name, indexes) =>
    keyed(
      name,
      element(
        "div.panels",
        indexes.map((index) => traceFigure(seen, choices, name, index)),
      ),
    );
  const lately = story.compared && asCompared(story);
  const compared = shown.filter((index) => lately?.steps.some((step) => step.means[index] != null));
  return section(
    "neighbours",
    "Beside its neighbours",
    `Black is this key. ${neighboursInWords(story)}`,
    story.trace.neighbours && panels(story, "sampled", shown),
    compared.length > 0 && [
      element(
        "p.note",
        "Lately, as the comparison of keys saw it. Blue is the median of all the other keys.",
      ),
      panels(lately, "compared", compared),
    ],
  );
}

/** The story with the comparison's slots for steps. They have a frame of their own. */
function asCompared(story) {
  const { edges, means, medians } = story.compared;
  const first = Math.max(
    0,
    medians.findIndex((row) => row.some((value) => value != null)),
  );
  const frame = frameOf(
    { timed: true, edges: edges.slice(first), silences: [] },
    story.frame.narrowed ? story.frame : {},
  );
  const steps = stepRows(frame, story.everything, edges, means, [medians, medians, medians]);
  return { ...story, frame, steps };
}
