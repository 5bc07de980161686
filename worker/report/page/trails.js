// The path of each cluster's centre, in two features that the reader chooses.
"use strict";

const LEAST_STEPS = 4;

function trailsSection(story, choices, choose) {
  const heading = "Where the clusters travelled";
  if (story.features.length < 2) return section("trails", heading, "Trails need two features.");
  const { features } = story;
  const axes = tellingPair(story).map((usual, axis) => {
    const chosen = features.findIndex((feature) => feature.id === choices[`axis${axis}`]);
    const index = chosen < 0 ? usual : chosen;
    choices[`axis${axis}`] = features[index].id; // New points must not change it.
    return index;
  });
  const picker = (word, axis) => {
    const options = features.map(({ name, id }, index) => new Option(name, id, false, index === axes[axis]));
    const onchange = ({ target }) => choose({ [target.id]: Number(target.value) });
    const select = withProperties(element("select", options), { id: `axis${axis}`, onchange });
    return element("label", `${word} `, select);
  };
  return section(
    "trails",
    heading,
    "Each trail runs from a cluster's first centre (a ring) to its latest (numbered). " +
      "Faint dots are its means along the way, and the shading reaches one standard deviation.",
    element("p.controls", ["Across", "Up"].map(picker)),
    chart("Trails of the clusters' centres", (width) => trails(story, axes, choices, width)),
  );
}

/** The feature in which the clusters differ most, and the one whose means add most to it. */
function tellingPair({ clusters, features, everything }) {
  const deviations = (parts) =>
    features.map(({ scale }, index) =>
      parts.map(({ means, count }) =>
        means[index] == null ? 0 : (Math.sqrt(count) * (means[index] - everything.mean[index])) / scale,
      ),
    );
  const product = (a, b) => d3.sum(a, (value, index) => value * b[index]);
  const wholes = deviations(clusters.map((cluster) => ({ means: cluster.mean, count: cluster.share })));
  const first = d3.maxIndex(wholes, (column) => product(column, column));
  const columns = deviations(clusters.flatMap((cluster) => cluster.rows));
  const lead = columns[first];
  const added = (column) => product(column, column) - product(column, lead) ** 2 / (product(lead, lead) || 1);
  return [first, d3.maxIndex(columns, (column, index) => (index === first ? -Infinity : added(column)))];
}

/** Joins neighbouring stops while the path mostly doubles back on itself, which is noise and not travel. */
function smoothed(stops, scales) {
  const moves = d3.pairs(stops, (a, b) => [(b.x - a.x) / scales[0], (b.y - a.y) / scales[1]]);
  const onward = d3.sum(d3.pairs(moves, (a, b) => a[0] * b[0] + a[1] * b[1]));
  const travelled = d3.sum(moves, (move) => move[0] ** 2 + move[1] ** 2);
  if (stops.length < 2 * LEAST_STEPS || onward > travelled / 5) return stops;
  const joined = d3.range(0, stops.length, 2).map((start) => {
    const pair = stops.slice(start, start + 2);
    const count = d3.sum(pair, (stop) => stop.count);
    const mean = (axis) => d3.sum(pair, (stop) => stop[axis] * stop.count) / count;
    return { ...pair[0], to: pair.at(-1).to, count, x: mean("x"), y: mean("y") };
  });
  return smoothed(joined, scales);
}

/** An ellipse one standard deviation round a trail's last stop. */
function outline(stop, axes) {
  const [wide, tall] = axes.map((index) => stop.series.spread?.[index] ?? 0);
  return d3.range(0, 2 * Math.PI, Math.PI / 18).map((angle) => ({
    series: stop.series,
    x: stop.x + wide * Math.cos(angle),
    y: stop.y + tall * Math.sin(angle),
  }));
}

function trails(story, axes, choices, width) {
  const [across, up] = axes.map((index) => story.features[index]);
  const stops = story.clusters
    .map((cluster) => cluster.rows.map((row) => ({ ...row, x: row.means[axes[0]], y: row.means[axes[1]] })))
    .map((rows) => rows.filter((row) => row.x != null && row.y != null && row.count >= LEAST_POINTS))
    .filter((rows) => rows.length);
  const paths = stops.map((rows) => smoothed(rows, [across.scale, up.scale]));
  const [firsts, lasts] = [0, -1].map((end) => paths.map((path) => path.at(end)));
  const outlines = lasts.flatMap((stop) => outline(stop, axes));
  const drawn = [...stops.flat(), ...outlines];
  const [xDomain, yDomain] = Object.entries({ x: across, y: up }).map(([axis, feature]) => {
    const values = drawn.map((stop) => stop[axis]);
    return steadyDomain(choices, "trails", values, feature);
  });
  const at = { x: "x", y: "y" };
  const z = (stop) => stop.series.id;
  const colour = (stop) => stop.series.colour;
  const opacity = (stop) => emphasis(choices, stop.series);
  return {
    height: Math.min(420, width),
    inset: 12,
    marginTop: 28,
    marginLeft: valueMargin(yDomain, up),
    marginBottom: 40,
    x: { domain: xDomain, label: titled(across), grid: true, ticks: width / 100 },
    y: { domain: yDomain, label: titled(up), grid: true, ticks: 6 },
    opacity: { type: "identity" },
    marks: [
      Plot.line(outlines, {
        ...at,
        z,
        curve: "linear-closed",
        fill: colour,
        opacity: (stop) => opacity(stop) / 8,
      }),
      Plot.dot(stops.flat(), { ...at, r: 2, fill: colour, opacity: (stop) => opacity(stop) / 4 }),
      Plot.line(paths.flat(), { ...at, z, stroke: colour, strokeWidth: 2, opacity }),
      Plot.dot(firsts, { ...at, r: 4, fill: "white", stroke: colour, strokeWidth: 2, opacity }),
      Plot.dot(lasts, { ...at, r: 9, fill: colour, stroke: "white", strokeWidth: 1, opacity }),
      Plot.text(lasts, { ...at, text: (stop) => `${stop.series.id}`, fill: "white", fontWeight: "bold" }),
    ],
    targets: stops.flat().map((stop) => ({
      x: stop.x,
      y: stop.y,
      row: stop.series.id,
      lines: () => [
        badge(stop.series),
        story.frame.stretch(stop),
        reading(stop.x, across),
        reading(stop.y, up),
      ],
    })),
  };
}
