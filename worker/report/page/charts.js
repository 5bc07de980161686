// What the charts have in common.
"use strict";

const TIME_MARGINS = { marginLeft: 44, marginRight: 12 };
const LEAST_WIDTH = 200;
const UNFOCUSED = 0.15;

/** A place for a chart. `optionsFor(width)` gives Plot's options, and `explain` for the tooltip. */
function chart(label, optionsFor) {
  return withProperties(element("div.chart"), { optionsFor, role: "img", ariaLabel: label });
}

function drawCharts(root) {
  const holders = [...root.querySelectorAll(".chart")];
  const widths = holders.map((holder) => Math.max(holder.clientWidth, LEAST_WIDTH));
  for (const [holder, width] of d3.zip(holders, widths)) {
    const { explain, ...options } = holder.optionsFor(width);
    const svg = Plot.plot({ width, ...options });
    addTooltip(svg, explain);
    svg.querySelector("style").remove(); // The page's policy allows only page.css.
    holder.replaceChildren(svg);
  }
}

function timeScale(story, width) {
  const domain = [story.edges[0], story.edges.at(-1)];
  const ticks = Math.max(2, Math.floor(width / 90));
  if (!story.timed) return { domain, ticks, tickFormat: whole, label: "offset", labelArrow: false };
  const span = domain[1] - domain[0];
  const clock = span < HOUR / 4 ? "%H:%M:%S" : "%H:%M";
  return {
    type: "utc",
    domain,
    ticks,
    label: null,
    tickFormat: span < 7 * DAY ? `${clock}\n%-d %b` : undefined,
  };
}

/** How strongly to draw a series, given the one that the reader picked out. */
const emphasis = (choices, series) => (choices.focus == null || choices.focus === series.id ? 1 : UNFOCUSED);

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

/** A range round these values, wide enough that mere noise does not fill the chart. */
function valueDomain(values, feature) {
  const [low = 0, high = 0] = d3.extent(values);
  const padding = Math.max(0, (feature.scale ?? 1) / 2 - (high - low)) / 2;
  return [low - padding, high + padding];
}

/** Room at the left for the widest tick. */
function valueMargin(domain, feature) {
  return Math.max(44, 16 + 7 * d3.max(domain, (value) => amount(value, feature).length));
}
