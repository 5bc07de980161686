// One episode close up: the features that it names, before and after.
"use strict";

function closeUpSection(story, choices, id) {
  const episode = story.episodes.findLast((each) => each.id === id);
  if (!episode) return section("close-up", "This episode is not here", "The model no longer keeps it.");
  const indexOf = (name) => story.features.findIndex((feature) => feature.name === name);
  const names = new Set([...episode.changes.map((change) => change.name), episode.feature]);
  const named = [...names].map(indexOf).filter((index) => index >= 0);
  const panel = (index) =>
    traceFigure(story, choices, "close-up", index, episodeMarks(story, episode, index));
  const { from, to } = episode;
  const end = episode.open
    ? "is still open"
    : `${episode.kind === "gap" ? "ended" : "was judged"} ${when(story, to)}`;
  return section(
    "close-up",
    [episode.label, " ", severityTag(episode.severity)],
    `It began ${when(story, from)}, and ${end}: that stretch is shaded. ${neighboursInWords(story)}`,
    element("p", episode.summary),
    episode.changes.length > 0 && changesTable(story, episode, indexOf),
    element("div.panels", (named.length ? named : [0]).map(panel)),
  );
}

const when = (story, at) => (story.timed ? `on ${minute(at)}` : `at ${story.frame.place(at)}`);

function changesTable(story, { changes, neighbours }, indexOf) {
  const row = ({ name, before, after }) => {
    const others = neighbours.find((each) => each.name === name);
    const values = [before, after, ...(neighbours.length ? [others?.before, others?.after] : [])];
    const cells = values.map((value) => element("td", inUnits(value, story.features[indexOf(name)])));
    return element("tr", element("th", name), cells);
  };
  const theirs = neighbours.length ? ["Neighbours before", "Neighbours after"] : [];
  const head = tableHead(["Mean of", "Before", "After", ...theirs]);
  return element("table", head, element("tbody", changes.map(row)));
}

/** The episode's stretch, and a level line at the feature's mean on each side of its start. */
function episodeMarks({ frame, features }, episode, index) {
  const change = episode.changes.find(({ name }) => name === features[index].name);
  const levels = frame.cut([
    { from: frame.extent.from, to: episode.from, value: change?.before },
    { from: episode.from, to: episode.to, value: change?.after },
  ]);
  const span = { x1: "from", x2: "to" };
  return {
    under: [
      Plot.rectX(frame.cut([episode]), { ...span, fill: episode.colour, opacity: 0.1 }),
      Plot.ruleY(levels, { ...span, y: "value", stroke: episode.colour, strokeWidth: 2 }),
    ],
    also: levels.map((level) => level.value),
  };
}
