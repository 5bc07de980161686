// A chart of one feature over time.
"use strict";

const NEIGHBOURS_COLOUR = "#3b6fd4";

/** Rows in which `valueOf` is known, each with the number of the unbroken `line` that it is on. */
function inLines(rows, valueOf) {
  const known = rows.filter((row) => valueOf(row) != null);
  const joined = (a, b) => a && b && a.series === b.series && a.run === b.run && a.bin + 1 === b.bin;
  let line = 0;
  return known.map((row, index) => {
    const continues = joined(known[index - 1], row);
    const alone = !continues && !joined(row, known[index + 1]);
    return { ...row, value: valueOf(row), line: continues ? line : ++line, alone };
  });
}

/** `rows` come from `inLines`, and `style` is theirs. `under` are marks, which reach to the values `also`. */
function levelChart(story, choices, width, { name, index, rows, style, under = [], also = [], more }) {
  const { frame } = story;
  const feature = story.features[index];
  const domain = steadyDomain(choices, name, [...rows.map((row) => row.value), ...also], feature);
  const gaps = frame.cut(story.episodesOf("gap").filter((gap) => gap.feature === feature.name));
  const position = { x: "at", y: "value" };
  return {
    height: 170,
    marginTop: 8,
    marginLeft: valueMargin(domain, feature),
    marginRight: 12,
    marginBottom: 36,
    x: timeScale(frame, width),
    y: { domain, grid: true, ticks: 4, label: null },
    opacity: { type: "identity" },
    marks: [
      Plot.rectX(gaps, { x1: "from", x2: "to", fill: "#e6e8ec" }),
      silenceBands(frame, width),
      under,
      driftLines(story, { strokeWidth: 1 }),
      Plot.line(rows, { ...position, z: "line", ...style }),
      Plot.dot(rows, { ...position, filter: "alone", r: 2, fill: style.stroke, opacity: style.opacity }),
    ],
    frame,
    targets: rows.map((row) => ({
      x: row.at,
      y: row.value,
      row: row.series.id,
      lines: () => [badge(row.series), frame.stretch(row), reading(row.value, feature), more?.(row)],
    })),
  };
}

/** The mean of all points, over the other keys' if there are any. */
function traceFigure(story, choices, name, index, { under = [], also = [] } = {}) {
  const feature = story.features[index];
  const quartile = (rank) => (row) => row.quartiles?.[rank][index];
  const others = feature.angle ? [] : inLines(story.steps, quartile(1));
  const along = { x: "at", z: "line", className: "neighbours" };
  const band = [
    Plot.areaY(others, { ...along, y1: quartile(0), y2: quartile(2), fill: NEIGHBOURS_COLOUR, opacity: 0.2 }),
    Plot.line(others, { ...along, y: "value", stroke: NEIGHBOURS_COLOUR, strokeWidth: 1.25 }),
  ];
  const options = {
    name,
    index,
    rows: inLines(story.steps, (row) => row.means[index]),
    style: { stroke: INK, strokeWidth: 1.5 },
    under: [under, band],
    also: [...also, ...others.map(quartile(0)), ...others.map(quartile(2))],
    more: (row) => others.length > 0 && `Other keys: ${inUnits(quartile(1)(row), feature)}`,
  };
  const drawn = chart(`${feature.name} over time`, (width) => levelChart(story, choices, width, options));
  return keyed(feature.id, figure(titled(feature), drawn));
}
