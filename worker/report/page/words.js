// Numbers and times as they read in a sentence.
"use strict";

const HOUR = 3600e3;
const DAY = 24 * HOUR;
const SPANS = Object.entries({ month: 30.44 * DAY, day: DAY, hour: HOUR, minute: 60e3, second: 1e3 });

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

function inUnits(value, feature) {
  const space = /^[°%]( |$)/.test(feature.unit) ? "" : " ";
  return amount(value, feature) + (value != null && feature.unit ? space + feature.unit : "");
}

const titled = (feature) => (feature.unit ? `${feature.name} (${feature.unit})` : feature.name);
const reading = (value, feature) => `${feature.name}: ${inUnits(value, feature)}`;

/** In the largest unit that it holds twice. */
function duration(milliseconds) {
  const [unit, length] = SPANS.find(([, length]) => milliseconds >= 2 * length) ?? SPANS.at(-1);
  return counted(Math.round(milliseconds / length), unit);
}

/** How to write a place on an axis, as exactly as the axis' length calls for. */
function placeFormat(timed, { from, to }) {
  if (!timed) return (offset) => `offset ${whole(offset)}`;
  if (to - from > 60 * DAY) return d3.utcFormat("%-d %b %Y");
  return to - from > 3 * HOUR ? minute : d3.utcFormat("%-d %b %Y %H:%M:%S");
}
