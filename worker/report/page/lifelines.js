// One line for each cluster, from birth to end, with its merges, splits and returns.
"use strict";

const LIFE_MARKS = {
  "cluster.created": { word: "appeared", symbol: d3.symbolCircle },
  "cluster.returned": { word: "returned", symbol: d3.symbolTriangle },
  "cluster.split": { word: "split off", symbol: d3.symbolStar },
  "cluster.merged": { word: "merged into another", symbol: d3.symbolDiamond },
  "cluster.expired": { word: "no longer seen", symbol: d3.symbolSquare },
};
const ROOMY_CLUSTERS = 14;

function lifelinesSection(story, choices) {
  const steps = lifeSteps(story);
  const key = Object.entries(LIFE_MARKS)
    .filter(([type]) => steps.some((step) => step.type === type))
    .map(([, { word, symbol }]) => element("span", symbolIcon(symbol), word));
  return section(
    "lifelines",
    "When each cluster lived",
    "A line is thicker while its cluster holds more of the points. Arrows show merges and splits.",
    element("p.key", key),
    chart("Cluster lifelines", (width) => lifelines(story, steps, choices, width)),
  );
}

function symbolIcon(symbol) {
  const svg = d3.create("svg").attr("viewBox", [-7, -7, 14, 14]);
  svg.append("path").attr("d", d3.symbol(symbol, 50)());
  return svg.node();
}

/** Events on the line they belong to. A merge is told by the survivor, but ends the other's line. */
function lifeSteps(story) {
  const byId = d3.index(story.clusters, (cluster) => cluster.id);
  return story.events
    .filter((event) => event.type in LIFE_MARKS)
    .map((event) => {
      const merge = event.type === "cluster.merged";
      const [own, other] = merge ? [event.related, event.cluster] : [event.cluster, event.related];
      const ends = merge || event.type === "cluster.expired";
      return { ...event, series: byId.get(own), other: byId.get(other), merge, ends };
    })
    .filter((step) => step.series);
}

/** The stretches in which a cluster was alive. Its points stand in for events that the log dropped. */
function lives(story, cluster, steps) {
  const found = [];
  let from = steps.length && !steps[0].ends ? null : (story.edges[cluster.bins[0]] ?? null);
  for (const step of steps) {
    if (step.ends && from != null) found.push({ series: cluster, from, to: step.at });
    from = step.ends ? null : (from ?? step.at);
  }
  const to = cluster.state === "live" ? story.edges.at(-1) : story.edges[cluster.bins.at(-1) + 1];
  return from == null ? found : [...found, { series: cluster, from, to }];
}

/** A bin, less any part of it before the cluster's birth or after its end. */
function whileAlive(row, stretches) {
  const within = stretches.filter((life) => life.from < row.to && life.to > row.from);
  if (!within.length) return row;
  return { ...row, from: Math.max(row.from, within[0].from), to: Math.min(row.to, within.at(-1).to) };
}

/** A split comes with a birth or a return, and only one mark fits: the return, or else the split. */
function oneAtEachPlace(steps) {
  const together = d3.flatGroup(
    steps,
    (step) => step.series,
    (step) => step.offset,
  );
  return together.map(
    ([, , group]) => group.find((step) => step.type === "cluster.returned") ?? group.at(-1),
  );
}

function lifelines(story, steps, choices, width) {
  const { clusters, frame } = story;
  const rowHeight = clusters.length <= ROOMY_CLUSTERS ? 44 : 30;
  const rowOf = new Map(clusters.map((cluster, index) => [cluster, index]));
  const y = (each) => rowOf.get(each.series);
  const stepsOf = d3.group(steps, (step) => step.series);
  const livesOf = new Map(
    clusters.map((cluster) => [cluster, lives(story, cluster, stepsOf.get(cluster) ?? [])]),
  );
  const rows = clusters.flatMap((cluster) =>
    cluster.rows.map((row) => whileAlive(row, livesOf.get(cluster))),
  );
  const largest = d3.max(rows, (row) => row.share);
  const reach = (row) => ((rowHeight - 18) / rowHeight / 2) * (row.share / largest);
  const colour = (each) => each.series.colour;
  const opacity = (each) => emphasis(choices, each.series);
  const inFrame = steps.filter((step) => frame.holds(step.at));
  const marked = oneAtEachPlace(inFrame);
  const links = inFrame.filter((step) => step.other && (step.merge || step.type === "cluster.split"));
  return {
    ...TIME_MARGINS,
    height: clusters.length * rowHeight + 44,
    marginTop: 8,
    marginBottom: 36,
    x: { ...timeScale(frame, width), grid: true },
    y: { domain: [clusters.length - 0.6, -0.6], axis: null },
    opacity: { type: "identity" },
    marks: [
      silenceBands(frame, width),
      driftLines(story),
      Plot.ruleY(frame.cut([...livesOf.values()].flat()), {
        y,
        x1: "from",
        x2: "to",
        stroke: colour,
        strokeWidth: 1.5,
        opacity,
      }),
      Plot.rect(rows, {
        x1: "from",
        x2: "to",
        y1: (row) => y(row) - reach(row),
        y2: (row) => y(row) + reach(row),
        fill: colour,
        shapeRendering: "crispEdges",
        opacity,
      }),
      Plot.arrow(links, {
        x: "at",
        y1: (step) => rowOf.get(step.merge ? step.series : step.other),
        y2: (step) => rowOf.get(step.merge ? step.other : step.series),
        stroke: colour,
        strokeWidth: 1.25,
        headLength: 7,
        inset: 5,
        bend: 8,
        opacity,
      }),
      Plot.dot(marked, {
        x: "at",
        y,
        symbol: (step) => LIFE_MARKS[step.type].symbol,
        r: 4,
        fill: "white",
        stroke: INK,
        strokeWidth: 1.25,
        opacity,
      }),
      rowLabels(clusters, width, {
        y: (cluster) => rowOf.get(cluster),
        dy: 2 - rowHeight / 2,
        text: "label",
      }),
    ],
    frame,
    targets: marked.map((step) => ({
      x: step.at,
      y: y(step),
      row: step.series.id,
      lines: () => [element("b", frame.place(step.at)), step.summary],
    })),
  };
}
