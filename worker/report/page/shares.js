// Each cluster's share of the points over time, under strips that mark drift episodes and data gaps.
"use strict";

const STRIP_HEIGHT = 34;
const POINTER_STEP = 8; // pixels between the places on a bar that the pointer can pick
const TIP_LINES = 8;

function sharesSection(story, choices) {
  return section(
    "shares",
    "How the mix changed",
    "Each colour's height is that cluster's share of the points at the time. Click a cluster above to pick it out. " +
      (story.episodes.length ? "A drift's bar runs from its start to its verdict." : ""),
    story.episodes.length > 0 &&
      chart("Drift episodes and data gaps", (width) => episodeStrips(story, width)),
    chart("Cluster shares over time", (width) => shareBars(story, choices, width)),
  );
}

function episodeStrips(story, width) {
  const kinds = Object.keys(EPISODES).filter((kind) => story.episodesOf(kind).length);
  const step = (POINTER_STEP * (story.edges.at(-1) - story.edges[0])) / width;
  const along = (episode) => [...d3.range(episode.from, episode.to, step), episode.to];
  const targets = story.episodes.flatMap((episode) => along(episode).map((at) => ({ ...episode, at })));
  const sustained = story.episodesOf("sustained");
  const numbers = { x: "from", y: "kind", dy: 7 };
  return {
    ...TIME_MARGINS,
    height: kinds.length * STRIP_HEIGHT + 4,
    marginTop: 0,
    marginBottom: 4,
    x: { ...timeScale(story, width), axis: null },
    y: { domain: kinds, type: "point", padding: 0.5, axis: null },
    marks: [
      Plot.ruleY(kinds, { y: (kind) => kind, dy: 7, stroke: "#eef0f3", strokeWidth: 10 }),
      rowLabels(kinds, width, {
        y: (kind) => kind,
        dy: -9,
        text: (kind) => `${EPISODES[kind].label}: ${EPISODES[kind].meaning}`,
      }),
      Plot.ruleY(story.episodes, {
        y: "kind",
        x1: "from",
        x2: "to",
        dy: 7,
        insetRight: -1,
        stroke: "colour",
        strokeOpacity: (episode) => (episode.kind === "gap" ? 0.45 : 1), // Features' gaps overlap.
        strokeWidth: 10,
      }),
      Plot.dot(sustained, { ...numbers, r: 8, fill: "colour", stroke: "white", strokeWidth: 1 }),
      Plot.text(sustained, { ...numbers, text: "number", fill: "white", fontWeight: "bold", fontSize: 10 }),
      pointerRing(targets, { x: "at", y: "kind", dy: 7 }),
    ],
    explain: (episode) => [element("b", `${episode.label}, ${story.stretch(episode)}`), episode.summary],
  };
}

function shareBars(story, choices, width) {
  const rows = story.layers.flatMap((layer) => layer.rows);
  const byBin = d3.group(rows, (row) => row.bin);
  const explain = (bin) => {
    const largest = d3.sort(byBin.get(bin.bin), (row) => -row.share).slice(0, TIP_LINES);
    const lines = largest.map((row) => [`${percent(row.share)} `, badge(row.series)]);
    return [element("b", `${story.stretch(bin)}: ${counted(bin.count, "point")}`), ...lines];
  };
  return {
    ...TIME_MARGINS,
    height: 250,
    marginTop: 8,
    marginBottom: 36,
    x: timeScale(story, width),
    y: { domain: [0, 1], tickFormat: "%", ticks: 4, label: null },
    marks: [
      Plot.rectY(rows, {
        x1: "from",
        x2: "to",
        y: "share",
        fill: (row) => row.series.colour,
        fillOpacity: (row) => emphasis(choices, row.series),
        shapeRendering: "crispEdges",
      }),
      driftLines(story, { stroke: "white", strokeDasharray: null, strokeWidth: 3 }),
      driftLines(story),
      Plot.ruleX(story.everything.rows, Plot.pointerX({ x: "at", stroke: INK, maxRadius: width })),
    ],
    explain,
    opacity: { type: "identity" },
  };
}
