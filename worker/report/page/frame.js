// The part of a story's axis that the charts show, and the silences in it.
"use strict";

function frameOf({ timed, edges, silences }, range) {
  const extent = { from: edges[0], to: edges.at(-1) };
  const asked = { from: Math.max(extent.from, range.from), to: Math.min(extent.to, range.to) };
  const narrowed = asked.from < asked.to;
  const { from, to } = narrowed ? asked : extent;
  const cutTo = (part, span) => {
    const ends = { from: Math.max(span.from, part.from), to: Math.min(span.to, part.to) };
    return { ...span, ...ends, at: (ends.from + ends.to) / 2 };
  };
  const cut = (spans) =>
    spans.filter((span) => span.from <= to && span.to >= from).map((span) => cutTo({ from, to }, span));
  const silent = cut(silences.map(([from, to, muted]) => ({ from, to, length: to - from, muted })));
  const heard = d3
    .zip([from, ...silent.map((each) => each.to)], [...silent.map((each) => each.from), to])
    .map(([from, to], run) => ({ from, to, run }));
  const byEnd = d3.bisector((part) => part.to);
  const byStart = d3.bisector((part) => part.from);
  const place = placeFormat(timed, { from, to });
  return {
    timed,
    from,
    to,
    extent,
    narrowed,
    silent,
    cut,
    place,
    stretch: (span) => `${place(span.from)} to ${place(span.to)}`,
    holds: (at) => from <= at && at <= to,
    /** The parts of a span that had points. Those with no silence between them have the same `run`. */
    pieces: (span) =>
      heard
        .slice(byEnd.right(heard, span.from), byStart.left(heard, span.to))
        .map((part) => ({ ...cutTo(part, span), run: part.run })),
  };
}
