// Turns a story as it is sent into the one that the charts share: colours, names and a row for each bin.
"use strict";

const PALETTE = [
  "#3b6fd4", "#f08a24", "#2e9e6b", "#b455c8", "#e0526c", "#35b5d0",
  "#c9a90f", "#8c5a3c", "#f29ac2", "#86c440", "#27407f", "#0d6a6a",
];
const GOLDEN_ANGLE = 137.508;
const INK = "#1d2430";
const EPISODES = {
  sustained: { label: "Sustained drift", meaning: "a lasting change", colour: "#b3261e" },
  temporary: { label: "Temporary drift", meaning: "it passed", colour: "#d99a1e" },
  suspected: { label: "Suspected drift", meaning: "no verdict yet", colour: "#7a4fd0" },
  gap: { label: "Data gap", meaning: "values stopped coming", colour: "#6b7280" },
};

const colourAt = (rank) => PALETTE[rank] ?? d3.hcl(rank * GOLDEN_ANGLE, 48, [48, 62, 74][rank % 3]).formatHex();

function prepare(sent) {
  const { edges, everything, points } = sent;
  const series = (part, identity) => {
    const whole = { ...part, ...identity, share: d3.sum(part.counts) / points };
    whole.label = whole.description ? `${whole.name} (${whole.description})` : whole.name;
    whole.rows = part.bins.map((bin, index) => ({
      series: whole,
      bin,
      from: edges[bin],
      to: edges[bin + 1],
      at: (edges[bin] + edges[bin + 1]) / 2,
      count: part.counts[index],
      share: part.counts[index] / everything.counts[bin],
      means: part.means[index],
    }));
    return whole;
  };
  const clusters = sent.clusters.map((cluster, rank) =>
    series(cluster, { name: `Cluster ${cluster.id}`, colour: colourAt(rank) }),
  );
  const othersName = counted(sent.clustersLeftOut, "smaller cluster");
  const others = series(sent.others, { id: "others", name: othersName, colour: "#9aa3b0" });
  const outliers = series(sent.outliers, {
    id: "outliers",
    name: "No cluster",
    description: "outliers and warm-up",
    colour: "#d5d9e0",
  });
  let number = 0;
  const episodes = sent.episodes.map((episode) => ({
    ...episode,
    ...EPISODES[episode.kind],
    summary: sent.events[episode.event].summary,
    number: episode.kind === "sustained" ? ++number : null,
  }));
  const place = placeFormat(sent);
  return {
    ...sent,
    clusters,
    outliers,
    episodes,
    place,
    stretch: ({ from, to }) => `${place(from)} to ${place(to)}`,
    episodesOf: (kind) => episodes.filter((episode) => episode.kind === kind),
    bySize: d3.sort(clusters, (cluster) => -cluster.share),
    layers: [...clusters, ...[others, outliers].filter((each) => each.rows.length)],
    everything: series(everything, { id: "everything", name: "All points", colour: INK }),
  };
}
