// One tooltip for all charts. Plot finds what is under the pointer, and this keeps the words inside the window.
"use strict";

const TIP_GAP = 14;
const tip = withProperties(element("div"), { id: "tip", role: "tooltip", hidden: true });
document.body.append(tip);

/** The mark that picks the datum nearest to the pointer. */
const pointerRing = (data, position) => Plot.dot(data, Plot.pointer({ ...position, r: 5, stroke: INK }));

/** `explain` gives the lines for the datum that the chart's pointer mark has picked. */
function addTooltip(svg, explain) {
  const follow = ({ clientX, clientY }) => {
    const { clientWidth, clientHeight } = document.documentElement;
    const below = clientY + TIP_GAP + tip.offsetHeight < clientHeight;
    tip.style.left = `${Math.max(0, Math.min(clientX + TIP_GAP, clientWidth - tip.offsetWidth))}px`;
    tip.style.top = `${below ? clientY + TIP_GAP : Math.max(0, clientY - TIP_GAP - tip.offsetHeight)}px`;
  };
  const update = (event) => {
    tip.hidden = svg.value == null;
    if (tip.hidden) return;
    tip.replaceChildren(...explain(svg.value).map((line) => element("div", line)));
    follow(event);
  };
  svg.addEventListener("pointerenter", update);
  svg.addEventListener("pointermove", update);
  // A finger leaves as it lifts, so its tip stays until the page scrolls.
  svg.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && (tip.hidden = true));
  // A click would freeze Plot's pointer.
  svg.addEventListener("pointerdown", (event) => event.stopImmediatePropagation(), { capture: true });
}

addEventListener("scroll", () => (tip.hidden = true));
