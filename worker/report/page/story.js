// Turns a story as it is sent into the one that the charts share: colours, names and a row for each bin.
"use strict";

const PALETTE = [
  "#3b6fd4",
  "#f08a24",
  "#2e9e6b",
  "#b455c8",
  "#e0526c",
  "#35b5d0",
  "#c9a90f",
  "#8c5a3c",
  "#f29ac2",
  "#86c440",
  "#27407f",
  "#0d6a6a",
];
const GOLDEN_ANGLE = 137.508;
const INK = "#1d2430";
const EPISODES = {
  sustained: { label: "Sustained drift", meaning: "a lasting change", colour: "#b3261e" },
  temporary: { label: "Temporary drift", meaning: "it passed", colour: "#d99a1e" },
  suspected: { label: "Suspected drift", meaning: "no verdict yet", colour: "#7a4fd0" },
  gap: { label: "Data gap", meaning: "values stopped coming, or stuck", colour: "#6b7280" },
};

const LEAST_SHARE = 0.01;
const MAIN_COVERAGE = 0.7;

/** A cluster keeps its colour for as long as the page shows its model. */
function colourOf(cluster, colours) {
  const rank = colours.size;
  const next = PALETTE[rank] ?? d3.hcl(rank * GOLDEN_ANGLE, 48, [48, 62, 74][rank % 3]).formatHex();
  return colours.get(cluster.id) ?? colours.set(cluster.id, next).get(cluster.id);
}

/** The few clusters that hold most of the points, or all of them if there are no such few. */
function mainClusters(bySize) {
  if (bySize.length <= PALETTE.length) return bySize;
  const main = bySize.slice(0, PALETTE.length).filter((cluster) => cluster.share >= LEAST_SHARE);
  const held = (clusters) => d3.sum(clusters, (cluster) => cluster.share);
  return held(main) >= MAIN_COVERAGE * held(bySize) ? main : bySize;
}

function toSeries(sent, part, identity) {
  const { edges, everything, points } = sent;
  const series = { ...part, ...identity, share: d3.sum(part.counts) / points };
  series.label = series.description ? `${series.name} (${series.description})` : series.name;
  series.rows = part.bins.map((bin, index) => ({
    series,
    bin,
    from: edges[bin],
    to: edges[bin + 1],
    at: (edges[bin] + edges[bin + 1]) / 2,
    count: part.counts[index],
    share: part.counts[index] / everything.counts[bin],
    means: part.means?.[index],
  }));
  return series;
}

/** The points of each bin that are in none of `drawn`. */
function remainder(everything, drawn) {
  const left = [...everything.counts];
  for (const row of drawn.flatMap((series) => series.rows)) left[row.bin] -= row.count;
  const bins = everything.bins.filter((bin) => left[bin] > 0);
  return { bins, counts: bins.map((bin) => left[bin]) };
}

function toEpisodes({ episodes, events, sustained }) {
  let number = sustained - episodes.filter((episode) => episode.kind === "sustained").length;
  return episodes.map((episode) => ({
    ...episode,
    ...EPISODES[episode.kind],
    summary: events[episode.event].summary,
    number: episode.kind === "sustained" ? ++number : null,
  }));
}

function prepare(sent, choices) {
  const nameOf = ({ id }) => `Cluster ${id}${sent.clusterNames[id] ? ` "${sent.clusterNames[id]}"` : ""}`;
  const known = sent.clusters.map((cluster) => toSeries(sent, cluster, { name: nameOf(cluster) }));
  const bySize = d3.sort(known, (cluster) => -cluster.share);
  const main = mainClusters(bySize);
  for (const cluster of [...known.filter((each) => main.includes(each)), ...known]) {
    cluster.colour = colourOf(cluster, choices.colours);
  }
  const clusters = known.filter((cluster) => choices.everyCluster || main.includes(cluster));
  const found = known.length + sent.clustersLeftOut;
  const outliers = toSeries(sent, sent.outliers, {
    id: "outliers",
    name: "No cluster",
    description: "outliers and warm-up",
    colour: "#dde0e6",
  });
  const others = toSeries(sent, remainder(sent.everything, [...clusters, outliers]), {
    id: "others",
    name: counted(found - clusters.length, "smaller cluster"),
    colour: "#9aa3b0",
  });
  const episodes = toEpisodes(sent);
  const place = placeFormat(sent);
  return {
    ...sent,
    found,
    bySize,
    clusters,
    minor: known.length - main.length,
    layers: [...clusters, ...[others, outliers].filter((each) => each.rows.length)],
    outliers,
    everything: toSeries(sent, sent.everything, { id: "everything", name: "All points", colour: INK }),
    episodes,
    episodesOf: (kind) => episodes.filter((episode) => episode.kind === kind),
    place,
    stretch: ({ from, to }) => `${place(from)} to ${place(to)}`,
  };
}
