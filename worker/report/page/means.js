// Each feature's mean by cluster over time.
"use strict";

const LEAST_POINTS = 3; // A mean of fewer says little, and would set the chart's range.

function meansSection(story, choices) {
  const panel = (feature, index) =>
    element(
      "figure",
      element("figcaption", feature.name),
      chart(`${feature.name} over time`, (width) => meanLines(story, index, choices, width)),
    );
  return section(
    "means",
    "How each feature moved",
    "Each cluster's mean over time. The thin black line is the mean of all points. " +
      "Dashed lines mark sustained drifts, and grey bands mark gaps in the feature.",
    element("div.panels", story.features.map(panel)),
  );
}

/** A series' rows that have the feature, in runs of neighbouring bins. */
function unbrokenRuns(series, index) {
  const runs = [];
  for (const row of series.rows) {
    if (row.count < LEAST_POINTS || row.means[index] == null) continue;
    if (runs.at(-1)?.at(-1).bin === row.bin - 1) runs.at(-1).push(row);
    else runs.push([row]);
  }
  return runs;
}

function meanLines(story, index, choices, width) {
  const feature = story.features[index];
  const runs = [...story.clusters, story.everything].flatMap((series) => unbrokenRuns(series, index));
  const rows = runs.flatMap((run, number) =>
    run.map((row) => ({ ...row, run: number, alone: run.length === 1 })),
  );
  const position = { x: "at", y: (row) => row.means[index] };
  const colour = (row) => row.series.colour;
  const opacity = (row) => emphasis(choices, row.series);
  const strokeWidth = (row) => (row.series === story.everything ? 0.8 : 1.5);
  const domain = valueDomain(rows.map(position.y), feature);
  const gaps = story.episodesOf("gap").filter((gap) => [null, feature.name].includes(gap.feature));
  return {
    height: 170,
    marginTop: 8,
    marginLeft: valueMargin(domain, feature),
    marginRight: 12,
    marginBottom: 36,
    x: timeScale(story, width),
    y: { domain, grid: true, ticks: 4, nice: true, label: null },
    opacity: { type: "identity" },
    marks: [
      Plot.rectX(gaps, { x1: "from", x2: "to", fill: "#e6e8ec" }),
      driftLines(story, { strokeWidth: 1 }),
      Plot.line(rows, { ...position, z: "run", stroke: colour, strokeWidth, opacity }),
      Plot.dot(rows, { ...position, filter: "alone", r: 2, fill: colour, opacity }),
      pointerRing(rows, position),
    ],
    explain: (row) => [badge(row.series), story.stretch(row), reading(row.means[index], feature)],
  };
}
