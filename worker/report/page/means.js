// Each feature's mean by cluster over time.
"use strict";

const LEAST_POINTS = 3; // A mean of fewer says little, and would set the chart's range.

function meansSection(story, choices) {
  const byCluster = story.clusters
    .flatMap((cluster) => cluster.rows)
    .filter((row) => row.count >= LEAST_POINTS);
  const style = {
    stroke: (row) => row.series.colour,
    strokeWidth: (row) => (row.series === story.everything ? 0.6 : 1.5),
    opacity: (row) => emphasis(choices, row.series),
  };
  const panel = (feature, index) => {
    const rows = inLines([...story.steps, ...byCluster], (row) => row.means[index]);
    const options = (width) => levelChart(story, choices, width, { name: "means", index, rows, style });
    return keyed(feature.id, figure(titled(feature), chart(`${feature.name} by cluster`, options)));
  };
  return section(
    "means",
    "How each feature moved",
    "Each cluster's mean over time. The thin black line is the mean of all points. " +
      "Dashed lines mark lasting changes, and grey bands mark gaps in the feature.",
    element("div.panels", story.features.map(panel)),
  );
}
