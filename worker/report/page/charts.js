// What the charts have in common.
"use strict";

const TIME_MARGINS = { marginLeft: 44, marginRight: 12 };
const LEAST_WIDTH = 200;
const UNFOCUSED = 0.15;
const LABELLED_SILENCE = 50; // pixels

/** A place for a chart. `optionsFor(width)` gives Plot's options, the `targets`, and a time chart's `frame`. */
function chart(label, optionsFor) {
  const described = { role: "application", ariaRoleDescription: "chart", ariaLabel: label };
  return withProperties(element("div.chart"), { optionsFor, tabIndex: 0, ...described });
}

function drawCharts(root) {
  const holders = [...root.querySelectorAll(".chart")];
  const widths = holders.map((holder) => Math.max(holder.clientWidth, LEAST_WIDTH));
  for (const [holder, width] of d3.zip(holders, widths)) {
    const { targets, frame, ...options } = holder.optionsFor(width);
    const svg = Plot.plot({ width, ...options });
    svg.querySelector("style").remove(); // The page's policy allows only page.css.
    Object.assign(holder, { targets, frame, scales: { x: svg.scale("x"), y: svg.scale("y") } });
    holder.replaceChildren(svg);
  }
}

function timeScale({ timed, from, to }, width) {
  const domain = [from, to];
  const ticks = Math.max(2, Math.floor(width / 120));
  if (!timed) return { domain, ticks, tickFormat: whole, label: "offset", labelArrow: false };
  const clock = to - from < HOUR / 4 ? "%H:%M:%S" : "%H:%M";
  const tickFormat = to - from < 7 * DAY ? `${clock}\n%-d %b` : undefined;
  return { type: "utc", domain, ticks, label: null, tickFormat };
}

/** How strongly to draw a series, given the one that the reader picked out. */
const emphasis = (choices, series) => (choices.focus == null || choices.focus === series.id ? 1 : UNFOCUSED);

/** A line down the chart where each lasting change began. */
function driftLines(story, options = {}) {
  const style = { stroke: EPISODES.sustained.colour, strokeDasharray: "4 3", strokeWidth: 1.25 };
  const begun = story.episodesOf("sustained").filter((episode) => story.frame.holds(episode.from));
  return Plot.ruleX(begun, { x: "from", ...style, ...options });
}

function silenceBands({ silent, from, to }, width) {
  const wide = silent.filter((each) => ((each.to - each.from) / (to - from)) * width > LABELLED_SILENCE);
  return [
    Plot.rectX(silent, { x1: "from", x2: "to", fill: "#f5f6f8", className: "silence" }),
    Plot.text(wide, { x: "at", text: (each) => (each.muted ? "muted" : "no data"), fill: "#5b6575" }),
  ];
}

/** Labels at the left edge, with a halo so that they can be read over lines. */
function rowLabels(data, width, options) {
  const halo = { fill: INK, stroke: "white", strokeWidth: 4 };
  const oneLine = { fontSize: 12, lineWidth: (width - 60) / 12.5, textOverflow: "ellipsis" };
  return Plot.text(data, { frameAnchor: "left", ...halo, ...oneLine, ...options });
}

/** A range round these values that mere noise does not fill. It changes only when one falls outside it. */
function steadyDomain(choices, chartName, values, feature) {
  const name = `${chartName} ${feature.id}`;
  const [low, high] = d3.extent(values);
  if (low === undefined) return [0, 1];
  const padding = Math.max(0, feature.scale / 2 - (high - low)) / 2;
  const held = choices.domains.get(name) ?? [];
  if (held[0] <= low && high <= held[1]) return held;
  const domain = d3.nice(...d3.extent([low - padding, high + padding, ...held]), 5);
  return choices.domains.set(name, domain).get(name);
}

/** Room at the left for the widest tick. */
function valueMargin(domain, feature) {
  return Math.max(44, 16 + 7 * d3.max(domain, (value) => amount(value, feature).length));
}
