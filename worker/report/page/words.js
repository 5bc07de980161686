// Numbers and times as they read in a sentence.
"use strict";

const HOUR = 3600e3;
const DAY = 24 * HOUR;

const whole = d3.format(",d");
const counted = (count, noun, plural = `${noun}s`) => `${whole(count)} ${count === 1 ? noun : plural}`;
const listed = (items) => new Intl.ListFormat("en-GB").format(items);
const minute = d3.utcFormat("%-d %b %Y %H:%M");

function percent(share) {
  if (share > 0 && share < 0.005) return "<1%";
  return share < 1 && share >= 0.995 ? ">99%" : d3.format(".0%")(share);
}

/** A feature's value, with the digits that its usual variation makes meaningful. */
function amount(value, feature) {
  if (value == null) return "–";
  const decimals = Math.max(0, 1 - Math.floor(Math.log10(feature.scale)));
  const plain = decimals <= 6 && Math.abs(value) < 1e15;
  return d3.format(plain ? `,.${decimals}f` : ".4~g")(value);
}

const reading = (value, feature) => `${feature.name}: ${amount(value, feature)}`;

/** How to write a place on the axis, as exactly as the length of the story calls for. */
function placeFormat({ timed, edges }) {
  if (!timed) return (offset) => `offset ${whole(offset)}`;
  const span = edges.at(-1) - edges[0];
  if (span > 60 * DAY) return d3.utcFormat("%-d %b %Y");
  return span > 3 * HOUR ? minute : d3.utcFormat("%-d %b %Y %H:%M:%S");
}
