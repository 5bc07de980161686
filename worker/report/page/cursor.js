// One cursor for all charts, moved by the pointer or by keys, with a tip that gives the values under it.
//
// A chart's `targets` each have an `x` and `lines()` for the tip. They may have a `y`, an `until` if they
// are bars, the `row` that the arrow keys follow, and an address to `open`.
"use strict";

const TIP_GAP = 14;
const REACH = 40; // pixels
const tip = withProperties(element("div"), { id: "tip", role: "status", hidden: true });
const ring = withProperties(element("div"), { id: "ring", hidden: true });
document.body.append(tip, ring);

let cursor = null; // its chart's `holder`, its `target`, and the `pointer` unless keys put it there

/** A target's place in the window. One with no `y` is a line down the chart. */
function placeOf(holder, { left, top }, target) {
  const { x, y } = holder.scales;
  const [from, to] = [target.x, target.until ?? target.x].map((value) => left + x.apply(value));
  return { from, to, y: target.y == null ? null : top + y.apply(target.y) };
}

function targetNear(holder, pointer) {
  const box = holder.getBoundingClientRect();
  const distance = (target) => {
    const { from, to, y } = placeOf(holder, box, target);
    const across = Math.max(from - pointer.x, pointer.x - to, 0);
    return y == null ? across / box.width : Math.hypot(across, y - pointer.y);
  };
  const nearest = d3.least(holder.targets, distance);
  return nearest && distance(nearest) <= REACH ? nearest : null;
}

function showCursor(wanted) {
  cursor = wanted;
  const { holder, target, pointer } = cursor ?? {};
  tip.hidden = ring.hidden = !target;
  document.body.classList.toggle("opens", Boolean(pointer && target?.open));
  if (!target) return;
  const lines = [...target.lines(), target.open && element("i", "Click or press Enter to see it close up.")];
  const rows = lines.filter(Boolean).map((line) => element("div", line));
  patchChildren(tip, rows);
  const box = holder.getBoundingClientRect();
  const { from, y } = placeOf(holder, box, target);
  ring.className = y == null ? "line" : "";
  ring.style.cssText = `left: ${from}px; top: ${y ?? box.top}px; ${y == null ? `height: ${box.height}px` : ""}`;
  placeTip(pointer ?? { x: from, y: y ?? box.top });
}

function placeTip({ x, y }) {
  const { clientWidth, clientHeight } = document.documentElement;
  const below = y + TIP_GAP + tip.offsetHeight < clientHeight;
  tip.style.left = `${Math.max(0, Math.min(x + TIP_GAP, clientWidth - tip.offsetWidth))}px`;
  tip.style.top = `${below ? y + TIP_GAP : Math.max(0, y - TIP_GAP - tip.offsetHeight)}px`;
}

function pointAt(pointer) {
  const holder = document.elementFromPoint(pointer.x, pointer.y)?.closest(".chart");
  showCursor(holder && { holder, pointer, target: targetNear(holder, pointer) });
}

const rowOf = (holder, row) => holder.targets.filter((target) => target.row === row);
const nearestIn = (targets, { x }) => d3.least(targets, (target) => Math.abs(target.x - x));

/** After the charts have been drawn again, or have scrolled. */
function restoreCursor() {
  if (!cursor) return;
  const { holder, target, pointer } = cursor;
  if (pointer) return pointAt(pointer);
  showCursor(
    holder.isConnected && target ? { holder, target: nearestIn(rowOf(holder, target.row), target) } : null,
  );
}

/** What each key does, given the target that the cursor is on. */
function keysOf(holder, target) {
  const rows = [...new Set(holder.targets.map((each) => each.row))];
  const along = rowOf(holder, target.row);
  const move = (next) => showCursor({ holder, target: next ?? target });
  const step = (count) => () =>
    move(along[Math.min(Math.max(along.indexOf(target) + count, 0), along.length - 1)]);
  const cross = (count) => () =>
    move(nearestIn(rowOf(holder, rows.at((rows.indexOf(target.row) + count) % rows.length)), target));
  return {
    ArrowLeft: step(-1),
    ArrowRight: step(1),
    Home: step(-Infinity),
    End: step(Infinity),
    ...(rows.length > 1 && { ArrowUp: cross(-1), ArrowDown: cross(1) }),
    Escape: () => showCursor(null),
    Enter: () => target.open && goTo(target.open()),
    "+": () => holder.frame && zoom(holder.frame, 0.5, target.x),
    "-": () => holder.frame && zoom(holder.frame, 2, target.x),
  };
}

addEventListener("keydown", (event) => {
  const holder = event.target;
  if (!holder.targets?.length || event.altKey || event.ctrlKey || event.metaKey) return;
  const action = keysOf(holder, (cursor?.holder === holder && cursor.target) || holder.targets[0])[event.key];
  if (action) event.preventDefault();
  action?.();
});
addEventListener("focusin", ({ target: holder }) => {
  if (holder.matches(".chart:focus-visible")) showCursor({ holder, target: holder.targets[0] });
});
addEventListener("focusout", () => cursor?.pointer || showCursor(null));
addEventListener("pointermove", (event) => pointAt({ x: event.clientX, y: event.clientY }));
addEventListener("pointerdown", (event) => pointAt({ x: event.clientX, y: event.clientY }));
addEventListener("pointerup", ({ button }) => {
  if (button === 0 && brush.hidden && cursor?.pointer && cursor.target?.open) goTo(cursor.target.open());
});
addEventListener("scroll", restoreCursor);
// A finger leaves as it lifts, so its tip stays.
document.documentElement.addEventListener("mouseleave", () => cursor?.pointer && showCursor(null));
