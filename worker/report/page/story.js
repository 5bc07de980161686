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

/** The cluster whose mean in one feature is the most standard deviations from that of all points. */
function mostExtreme(clusters, { features, everything }) {
  const departures = features.flatMap((feature, index) => {
    const usual = everything.mean[index];
    const measured = ({ counts, means }) =>
      d3.sum(counts, (count, bin) => (means[bin][index] == null ? -count : count)) > 0;
    const known = feature.angle ? [] : clusters.filter(measured);
    const square = ({ mean, spread }) => (mean[index] - usual) ** 2 + (spread?.[index] ?? 0) ** 2;
    const deviation = Math.max(Math.sqrt(d3.sum(known, (each) => each.share * square(each))), feature.scale);
    return known.map((cluster) => {
      const value = cluster.mean[index];
      return { cluster, feature, value, usual, distance: Math.abs(value - usual) / deviation };
    });
  });
  return clusters.length > 1 ? d3.greatest(departures, (each) => each.distance) : undefined;
}

/** Its `rows` are those of the bins in the frame, cut at the frame's ends and at silences. */
function toSeries(sent, frame, part, identity) {
  const { edges, everything, points } = sent;
  const series = { ...part, ...identity, share: d3.sum(part.counts) / points };
  series.label = series.description ? `${series.name} (${series.description})` : series.name;
  series.rows = part.bins.flatMap((bin, index) =>
    frame.pieces({
      series,
      bin,
      from: edges[bin],
      to: edges[bin + 1],
      count: part.counts[index],
      share: part.counts[index] / everything.counts[bin],
      means: part.means?.[index],
    }),
  );
  return series;
}

function stepRows(frame, series, edges, means, quartiles) {
  return means.flatMap((row, step) =>
    frame.pieces({
      series,
      bin: step,
      from: edges[step],
      to: edges[step + 1],
      means: row,
      quartiles: quartiles?.map((quartile) => quartile[step]),
    }),
  );
}

/** All points, in the trace's fine steps. Bins stand in for the time before an upgrade began the trace. */
function toTrace(sent, frame, everything) {
  const { edges, means, neighbours } = sent.trace;
  const earlier = everything.rows.filter((row) => sent.edges[row.bin + 1] <= edges[0]);
  return [...earlier, ...stepRows(frame, everything, edges, means, neighbours?.quartiles)];
}

/** The points of each bin that are in none of `drawn`. */
function remainder(everything, drawn) {
  const left = [...everything.counts];
  for (const series of drawn) series.bins.forEach((bin, index) => (left[bin] -= series.counts[index]));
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

/** `range` is the part of the axis that the reader has narrowed the charts to, if any. */
function prepare(sent, choices, range) {
  const frame = frameOf(sent, range);
  const series = (part, identity) => toSeries(sent, frame, part, identity);
  const nameOf = ({ id }) => `Cluster ${id}${sent.clusterNames[id] ? ` "${sent.clusterNames[id]}"` : ""}`;
  const known = sent.clusters.map((cluster) => series(cluster, { name: nameOf(cluster) }));
  const bySize = d3.sort(known, (cluster) => -cluster.share);
  const extreme = mostExtreme(known, sent);
  const main = new Set([...mainClusters(bySize), ...(extreme ? [extreme.cluster] : [])]);
  for (const cluster of [...known.filter((each) => main.has(each)), ...known]) {
    cluster.colour = colourOf(cluster, choices.colours);
  }
  const clusters = known.filter((cluster) => choices.everyCluster || main.has(cluster));
  const found = known.length + sent.clustersLeftOut;
  const outliers = series(sent.outliers, { id: "outliers", name: "No cluster", colour: "#c9ced6" });
  const warmUp = series(sent.warmUp, { id: "warm-up", name: "Warming up", colour: "#f0e6d2" });
  const others = series(remainder(sent.everything, [...clusters, outliers, warmUp]), {
    id: "others",
    name: counted(found - clusters.length, "smaller cluster"),
    colour: "#8b94a3",
  });
  const everything = series(sent.everything, { id: "everything", name: "All points", colour: INK });
  const episodes = toEpisodes(sent);
  return {
    ...sent,
    frame,
    found,
    bySize,
    extreme,
    clusters,
    minor: known.length - main.size,
    layers: [...clusters, ...[others, outliers, warmUp].filter((each) => each.bins.length)],
    outliers,
    warmUp,
    everything,
    steps: toTrace(sent, frame, everything),
    episodes,
    episodesOf: (kind) => episodes.filter((episode) => episode.kind === kind),
  };
}
