// What the charts have in common.
"use strict";

const TIME_MARGINS = { marginLeft: 44, marginRight: 12 };
const UNFOCUSED = 0.15;

/** A place for a chart, which `drawCharts` fills once its width is known. */
function chart(label, optionsFor) {
  return withProperties(element("div.chart"), { optionsFor, role: "img", ariaLabel: label });
}

function drawCharts(root) {
  const holders = [...root.querySelectorAll(".chart")];
  const widths = holders.map((holder) => holder.clientWidth);
  for (const [holder, width] of d3.zip(holders, widths)) {
    const svg = Plot.plot({ width, ...holder.optionsFor(width) });
    svg.querySelector("style").remove(); // The page's policy allows only page.css.
    holder.replaceChildren(svg);
  }
}

function timeScale(story, width) {
  const domain = [story.edges[0], story.edges.at(-1)];
  const ticks = Math.max(2, Math.floor(width / 90));
  if (story.timed) return { type: "utc", domain, ticks, label: null };
  return { domain, ticks, tickFormat: "~s", label: "offset", labelArrow: false };
}

/** How strongly to draw a series, given the one that the reader picked out. */
const emphasis = (choices, series) => (choices.focus == null || choices.focus === series.id ? 1 : UNFOCUSED);

function tooltip(data, pointer, options) {
  return Plot.tip(data, pointer({ fontSize: 12, lineWidth: 28, lineHeight: 1.25, ...options }));
}

/** A line down the chart where each sustained drift began. */
function driftLines(story, options = {}) {
  const style = { stroke: EPISODES.sustained.colour, strokeDasharray: "4 3", strokeWidth: 1.25 };
  return Plot.ruleX(story.episodesOf("sustained"), { x: "from", ...style, ...options });
}

/** Labels at the left edge, with a halo so that they can be read over lines. */
function rowLabels(data, width, options) {
  const halo = { fill: INK, stroke: "white", strokeWidth: 4 };
  const oneLine = { fontSize: 12, lineWidth: (width - 60) / 12.5, textOverflow: "ellipsis" };
  return Plot.text(data, { frameAnchor: "left", ...halo, ...oneLine, ...options });
}

/** Room at the left for the widest of these values. */
function valueMargin(values, feature) {
  return Math.max(44, 16 + 7 * d3.max(d3.extent(values), (value) => amount(value, feature).length));
}
