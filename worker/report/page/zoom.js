// Narrows every time chart at once: by a drag, by keys, by buttons, or to an episode.
"use strict";

const LEAST_DRAG = 8; // pixels
const CLOSE_UP_STEPS = 8; // An episode counts as at least this many of the trace's steps long.

/** Shifted, where it must be, to lie within the story. All of the story is no range at all. */
function rangeWithin({ extent }, from, to) {
  const length = Math.max(to - from, 10);
  if (length >= extent.to - extent.from) return { from: null, to: null };
  const start = Math.min(Math.max(from, extent.from), extent.to - length);
  return { from: Math.floor(start), to: Math.ceil(start + length) };
}

function zoom(frame, factor, centre = (frame.from + frame.to) / 2) {
  const reach = (factor * (frame.to - frame.from)) / 2;
  goTo(rangeWithin(frame, centre - reach, centre + reach));
}

function closeUpOf(story, episode) {
  const step = d3.median(d3.pairs(story.trace.edges, (from, to) => to - from)) ?? 0;
  const length = Math.max(episode.to - episode.from, CLOSE_UP_STEPS * step);
  const range = rangeWithin(story.frame, episode.from - 1.5 * length, episode.from + 2 * length);
  return { episode: episode.id, ...range };
}

const closeUpLink = (story, episode, text) => link(hrefWith(closeUpOf(story, episode)), text);

function zoomControls({ frame }) {
  if (!frame.narrowed) return null;
  const step = (side) => () => zoom(frame, 1, (frame.from + frame.to + side * (frame.to - frame.from)) / 2);
  const controls = [
    element("b", `Showing ${frame.stretch(frame)}`),
    button("earlier", step(-1), "Earlier"),
    button("later", step(1), "Later"),
    button("zoom-in", () => zoom(frame, 0.5), "Zoom in"),
    button("zoom-out", () => zoom(frame, 2), "Zoom out"),
    button("whole", () => goTo({ from: null, to: null, episode: null }), "Show everything"),
  ];
  return withProperties(element("p.controls", controls), { id: "zoom" });
}

const brush = withProperties(element("div"), { id: "brush", hidden: true });
document.body.append(brush);

addEventListener("pointerdown", (down) => {
  const holder = down.target.closest?.(".chart");
  if (!holder?.frame || down.button) return;
  const drag = new AbortController();
  const on = (type, listener) => addEventListener(type, listener, { signal: drag.signal });
  const ends = (event) => d3.extent([down.clientX, event.clientX]);
  const stop = () => {
    brush.hidden = true;
    drag.abort();
  };
  on("pointermove", (event) => {
    const [[left, right], { top, height }] = [ends(event), holder.getBoundingClientRect()];
    brush.hidden = right - left < LEAST_DRAG;
    brush.style.cssText = `left: ${left}px; width: ${right - left}px; top: ${top}px; height: ${height}px`;
  });
  on("pointerup", (event) => {
    const placeAt = (x) => +holder.scales.x.invert(x - holder.getBoundingClientRect().left);
    const [from, to] = ends(event).map(placeAt);
    const { frame } = holder;
    if (!brush.hidden) goTo(rangeWithin(frame, Math.max(from, frame.from), Math.min(to, frame.to)));
    stop();
  });
  on("pointercancel", stop);
});
