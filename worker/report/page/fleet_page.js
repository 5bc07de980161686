// The overview of all models: how many need attention, and when their episodes began.
"use strict";

const STATES = {
  attention: { label: "Need attention" },
  ...EPISODES,
  learning: { label: "Too early to judge", colour: "#d8c9a3" },
  unread: { label: "Not read yet", colour: "#c9ced6" },
  stable: { label: "Stable", colour: "#1c7a4d" },
};

function fleetPage(fleet, address) {
  const { total, counts } = fleet;
  const filter = (state, count, { label, colour }) =>
    withProperties(
      link(hrefWith({ state, limit: null }), element("b", whole(count)), colour && swatch(colour), label),
      {
        id: `state-${state || "all"}`,
        ariaCurrent: (address.state ?? "") === state,
      },
    );
  const states = Object.entries(STATES).filter(([state]) => counts[state] > 0 || address.state === state);
  const filters = states.map(([state, words]) => filter(state, counts[state] ?? 0, words));
  const frame = fleetFrame(fleet.timeline);
  return [
    element("h1", fleetVerdict(fleet)),
    element(
      "p.scope",
      "A model needs attention while an episode is open, or a lasting change has not been undone.",
    ),
    element("nav.states", filter("", total, { label: "All" }), filters),
    fleet.shared.length > 0 && sharedSection(fleet.shared),
    frame && timelineSection(fleet.timeline, frame),
    modelsSection(fleet, address, frame),
  ];
}

function fleetVerdict({ total, shared, counts: { attention, stable } }) {
  const unjudged = total - attention - stable;
  if (attention)
    return `${whole(attention)} of ${counted(total, "model")} need${attention > 1 ? "" : "s"} attention`;
  const standing = shared.filter((each) => each.stands).length;
  if (standing) return `No model stands out, but they share ${counted(standing, "change")}`;
  if (!unjudged) return `All ${counted(total, "model")} are stable`;
  if (!stable) return `It is too early to judge any of the ${counted(total, "model")}`;
  return `${counted(stable, "model is", "models are")} stable, and ${whole(unjudged)} cannot be judged yet`;
}

function sharedSection(shared) {
  const line = ({ kind, severity, summary }) =>
    element(
      "li",
      element(
        "span",
        element("b", swatch(EPISODES[kind].colour), EPISODES[kind].label),
        " ",
        severityTag(severity),
        " ",
        summary,
      ),
    );
  const standingFirst = d3.sort(shared, (each) => !each.stands);
  const more = shared.length - TOLD_DRIFTS;
  return section(
    "shared",
    "Changes that the keys share",
    `Many keys changed together, so none of them is blamed. ${more > 0 ? `The drift events tell of ${whole(more)} more.` : ""}`,
    element("ul.told", standingFirst.slice(0, TOLD_DRIFTS).map(line)),
  );
}

/** From a little before the first episode to the newest point. */
function fleetFrame({ timed, bars, width, end }) {
  if (!bars.length) return null;
  const [first, last] = d3.extent(bars, ([, start]) => start);
  return frameOf({ timed, edges: [first - 2 * width, Math.max(end, last + width)], silences: [] }, {});
}

function timelineSection({ bars, width: length }, frame) {
  const kinds = Object.keys(EPISODES).filter((kind) => bars.some(([each]) => each === kind));
  const rows = bars.map(([kind, from, count]) => ({ kind, from, to: from + length, count }));
  const byStart = d3.group(rows, (row) => row.from);
  const line = ({ kind, count }) => [`${whole(count)} `, swatch(EPISODES[kind].colour), EPISODES[kind].label];
  const highest = d3.max(byStart.values(), (stack) => d3.sum(stack, (row) => row.count));
  const options = (width) => ({
    ...TIME_MARGINS,
    height: 130,
    marginTop: 8,
    marginBottom: 36,
    x: timeScale(frame, width),
    y: {
      domain: [0, highest],
      nice: true,
      ticks: Math.min(highest, 3),
      tickFormat: whole,
      grid: true,
      label: null,
    },
    marks: [
      Plot.rectY(rows, {
        x1: "from",
        x2: "to",
        y: "count",
        z: "kind",
        order: kinds,
        fill: (row) => EPISODES[row.kind].colour,
        insetRight: 1,
      }),
    ],
    targets: [...byStart].map(([from, stack]) => ({
      x: from + length / 2,
      lines: () => [element("b", frame.stretch(stack[0])), ...stack.map(line)],
    })),
  });
  return section(
    "timeline",
    "When episodes began",
    "Each model's worst and latest episodes are counted. A tall bar is many models changing together.",
    element(
      "p.key",
      kinds.map((kind) => element("span", swatch(EPISODES[kind].colour), EPISODES[kind].label)),
    ),
    chart("Episodes begun over time", options),
  );
}
