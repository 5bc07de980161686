// Each cluster's share of the points over time, under strips that mark episodes.
"use strict";

const STRIP_HEIGHT = 34;
const TIP_LINES = 8;

function sharesSection(story, choices) {
  const episodes = story.frame.cut(story.episodes.map((episode) => ({ ...episode, uncut: episode })));
  return section(
    "shares",
    "How the mix changed",
    "Each colour's height is that cluster's share of the points. " +
      (episodes.length
        ? "A bar runs from a change's start to its verdict: click it to see it close up. "
        : "") +
      "Drag across a chart to narrow them all. By keyboard, arrows move, Enter opens, and + and − zoom.",
    episodes.length > 0 &&
      keyed(
        "strips",
        chart("Episodes", (width) => episodeStrips(story, episodes, width)),
      ),
    chart("Cluster shares over time", (width) => shareBars(story, choices, width)),
  );
}

function episodeStrips(story, episodes, width) {
  const { frame } = story;
  const ofKind = (kind) => episodes.filter((episode) => episode.kind === kind);
  const kinds = Object.keys(EPISODES).filter((kind) => ofKind(kind).length);
  const y = (episode) => kinds.indexOf(episode.kind);
  const [numbers, sustained] = [{ x: "from", y }, ofKind("sustained")];
  const target = ({ uncut, ...episode }) => ({
    x: episode.from,
    until: episode.to,
    y: y(episode),
    row: episode.kind,
    open: () => closeUpOf(story, uncut),
    lines: () => [element("b", `${episode.label}, ${frame.stretch(uncut)}`), episode.summary],
  });
  return {
    ...TIME_MARGINS,
    height: kinds.length * STRIP_HEIGHT + 4,
    marginTop: 0,
    marginBottom: 4,
    x: { ...timeScale(frame, width), axis: null },
    y: { domain: [kinds.length - 0.7, -0.7], axis: null },
    opacity: { type: "identity" },
    marks: [
      Plot.ruleY(d3.range(kinds.length), { stroke: "#eef0f3", strokeWidth: 10 }),
      rowLabels(kinds, width, { y: (_, index) => index, dy: -16, text: (kind) => EPISODES[kind].label }),
      Plot.ruleY(episodes, {
        y,
        x1: "from",
        x2: "to",
        insetRight: -1,
        stroke: "colour",
        strokeOpacity: (episode) => (episode.kind === "gap" ? 0.45 : 1), // Features' gaps overlap.
        strokeWidth: 10,
      }),
      Plot.dot(sustained, { ...numbers, r: 8, fill: "colour", stroke: "white", strokeWidth: 1 }),
      Plot.text(sustained, { ...numbers, text: "number", fill: "white", fontWeight: "bold", fontSize: 10 }),
    ],
    frame,
    targets: kinds.flatMap((kind) => d3.sort(ofKind(kind), (episode) => episode.from).map(target)),
  };
}

function shareBars(story, choices, width) {
  const { frame } = story;
  const rows = story.layers.flatMap((layer) => layer.rows);
  const byPiece = d3.group(rows, (row) => row.from);
  const explain = (piece) => {
    const largest = d3.sort(byPiece.get(piece.from), (row) => -row.share).slice(0, TIP_LINES);
    const lines = largest.map((row) => [`${percent(row.share)} `, badge(row.series)]);
    return [element("b", frame.stretch(piece)), ...lines];
  };
  const silence = (each) => [
    element("b", frame.stretch(each)),
    `${each.muted ? "Muted" : "No data"} for ${duration(each.length)}`,
  ];
  const target = (lines) => (span) => ({ x: span.at, lines: () => lines(span) });
  const targets = [...story.everything.rows.map(target(explain)), ...frame.silent.map(target(silence))];
  return {
    ...TIME_MARGINS,
    height: 250,
    marginTop: 8,
    marginBottom: 36,
    x: timeScale(frame, width),
    y: { domain: [0, 1], tickFormat: "%", ticks: 4, label: null },
    opacity: { type: "identity" },
    marks: [
      silenceBands(frame, width),
      Plot.rectY(rows, {
        x1: "from",
        x2: "to",
        y: "share",
        fill: (row) => row.series.colour,
        fillOpacity: (row) => emphasis(choices, row.series),
        shapeRendering: "crispEdges",
        className: "shares",
      }),
      driftLines(story, { stroke: "white", strokeDasharray: null, strokeWidth: 3 }),
      driftLines(story),
    ],
    frame,
    targets: d3.sort(targets, (each) => each.x),
  };
}
