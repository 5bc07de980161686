// The story in a few sentences, before any chart.
"use strict";

const TOLD_CLUSTERS = 5;
const TOLD_DRIFTS = 3;
const MAIN_SHARE = 0.045; // what reads as 5%

function headline(story) {
  return withProperties(
    element(
      "section",
      element("p.model", story.name),
      element("h1", verdict(story)),
      element("p.scope", scope(story)),
      element("div.pair", element("div", patterns(story)), element("div", changes(story))),
    ),
    { id: "headline" },
  );
}

function verdict(story) {
  if (!story.found) return "No pattern has formed yet";
  const main = story.bySize.filter((cluster) => cluster.share >= MAIN_SHARE);
  const dominated = main.length < story.found && d3.sum(main, (each) => each.share) > 0.5;
  const seen = dominated ? counted(main.length, "main pattern") : counted(story.found, "pattern");
  if (!story.sustained) return `${seen}, ${calmInWords(story)}`;
  const changes = `${seen} and ${counted(story.sustained, "lasting change")}`;
  const latest = story.episodesOf("sustained").at(-1);
  if (!latest) return changes;
  const what = latest.feature ? `in ${latest.feature} ` : "";
  return `${changes}, ${story.sustained > 1 ? "the latest " : ""}${what}from ${story.place(latest.from)}`;
}

function calmInWords(story) {
  if (story.episodesOf("suspected").length) return "and a change may be under way";
  if (!story.judging) return "but too few points to judge drift";
  if (story.temporary) return `${counted(story.temporary, "passing disturbance")} and no sustained drift`;
  return movers(story).length ? "with gradual movement but no sustained drift" : "and no lasting change";
}

/** The main clusters that have travelled their own width. */
function movers(story) {
  const moved = new Set(
    story.events.filter((each) => each.type === "cluster.moved").map((each) => each.cluster),
  );
  return story.clusters.filter((cluster) => cluster.share >= MAIN_SHARE && moved.has(cluster.id));
}

function scope(story) {
  const features = story.features.length + story.featuresLeftOut;
  const span = story.stretch({ from: story.edges[0], to: story.edges.at(-1) });
  return `${counted(story.points, "point")} analysed in ${counted(features, "feature")}, ${span}.`;
}

function patterns(story) {
  const told = story.bySize.slice(0, TOLD_CLUSTERS);
  const rest = story.found - told.length;
  const restShare = 1 - story.outliers.share - d3.sum(told, (cluster) => cluster.share);
  const line = (cluster) =>
    element(
      "li",
      element("b.figure", percent(cluster.share)),
      element("span", badge(cluster), fate(cluster)),
    );
  return [
    element("h3", "What is in it"),
    element("ul.told", told.map(line)),
    element(
      "p.note",
      rest > 0 &&
        `${counted(rest, "more cluster holds", "more clusters hold")} ${percent(restShare)} of points. `,
      `${percent(story.outliers.share)} of points fit no cluster.`,
    ),
  ];
}

function fate(cluster) {
  if (cluster.state === "live") return null;
  return element("span.fate", cluster.mergedInto ? `merged into ${cluster.mergedInto}` : "no longer seen");
}

/** The latest sustained drifts and any open suspicion. Temporary drifts fill what room is left. */
function changes(story) {
  const sustained = story.episodesOf("sustained").slice(-TOLD_DRIFTS);
  const temporary = story.episodesOf("temporary");
  const pressing = [...sustained, ...story.episodesOf("suspected")];
  const passed = temporary.toReversed().slice(0, Math.max(0, TOLD_DRIFTS - 1 - pressing.length));
  const told = [...pressing, ...passed];
  const line = (episode) => {
    const mark = element("b.number", `${episode.number ?? ""}`);
    mark.style.background = episode.colour;
    return element(
      "li",
      mark,
      element(
        "span",
        element("b", episode.open ? "No verdict yet. " : `${episode.label}. `),
        episode.summary,
      ),
    );
  };
  const calm = story.judging ? "No drift was found." : story.timeScales;
  const moved = movers(story).map((cluster) => `${cluster.id}`);
  const earlier = story.sustained - sustained.length;
  return [
    element("h3", "What changed"),
    element("ul.told", told.length ? told.map(line) : element("li", calm)),
    element(
      "p.note",
      earlier > 0 && `${counted(earlier, "lasting change")} came before. `,
      story.temporary > passed.length &&
        `In all, ${counted(story.temporary, "temporary drift")} came and went. `,
      moved.length > 0 &&
        `Cluster${moved.length > 1 ? "s" : ""} ${listed(moved)} moved by a whole width or more. `,
      gapsInWords(story),
    ),
  ];
}

function gapsInWords(story) {
  const gaps = story.episodesOf("gap");
  const subjects = (some) => {
    const names = [...new Set(some.map((gap) => gap.feature ?? "the whole stream"))];
    return names.length > 3 ? counted(names.length, "feature") : listed(names);
  };
  const open = gaps.filter((gap) => gap.open);
  return [
    gaps.length > 0 && `The data had ${counted(story.gaps, "gap")}, in ${subjects(gaps)}. `,
    open.length > 0 && `Still silent or stuck: ${subjects(open)}.`,
  ];
}
