// The story in a few sentences, before any chart.
"use strict";

const TOLD_CLUSTERS = 5;
const TOLD_DRIFTS = 3;
const MAIN_SHARE = 0.045; // what reads as 5%

function headline(story) {
  return withProperties(
    element(
      "section",
      element("h1", verdict(story)),
      element("p.scope", scope(story)),
      element("div.pair", element("div", patterns(story)), element("div", changes(story))),
    ),
    { id: "headline" },
  );
}

const worstFirst = (episodes) => d3.sort(episodes, (episode) => -episode.rank);
const inWhole = (story) => placeFormat(story.timed, story.frame.extent);

function verdict(story) {
  if (!story.found && !story.sustained) return "No pattern has formed yet";
  const main = story.bySize.filter((cluster) => cluster.share >= MAIN_SHARE);
  const dominated = main.length < story.found && d3.sum(main, (each) => each.share) > 0.5;
  const seen = dominated ? counted(main.length, "main pattern") : counted(story.found, "pattern");
  if (!story.sustained) return `${seen}, ${calmInWords(story)}`;
  const changes = `${seen} and ${counted(story.sustained, "lasting change")}`;
  const [worst] = worstFirst(story.episodesOf("sustained"));
  if (!worst) return changes;
  const what = worst.feature ? `in ${worst.feature} ` : "";
  return `${changes}, ${story.sustained > 1 ? "the most severe " : ""}${what}from ${inWhole(story)(worst.from)}`;
}

function calmInWords(story) {
  if (story.episodesOf("suspected").length) return "and a change may be under way";
  if (story.episodesOf("gap").some((gap) => gap.open)) return "and some data is missing or stuck";
  if (!story.judging) return "but too few points to judge drift";
  if (story.temporary) return `${counted(story.temporary, "passing change")} and no lasting one`;
  return movers(story).length ? "with gradual movement but no lasting change" : "and no lasting change";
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
  const place = inWhole(story);
  const span = `${place(story.edges[0])} to ${place(story.edges.at(-1))}`;
  return `${counted(story.points, "point")} analysed in ${counted(features, "feature")}, ${span}.`;
}

function patterns(story) {
  const told = story.bySize.slice(0, TOLD_CLUSTERS);
  const rest = story.found - told.length;
  const restShare = 1 - story.outliers.share - story.warmUp.share - d3.sum(told, (cluster) => cluster.share);
  const line = (cluster) =>
    element(
      "li",
      element("b.figure", percent(cluster.share)),
      element("span", badge(cluster), fate(cluster)),
    );
  return [
    element("h3", "What is in it"),
    element("ul.told", told.map(line)),
    story.extreme && extremeInWords(story.extreme),
    element(
      "p.note",
      rest > 0 &&
        `${counted(rest, "more cluster holds", "more clusters hold")} ${percent(restShare)} of points. `,
      story.found > 0 && `${percent(story.outliers.share)} of points fit no cluster. `,
      story.warmUp.share > 0 && `${whole(d3.sum(story.warmUp.counts))} came while it was warming up.`,
    ),
  ];
}

function extremeInWords({ cluster, feature, value, usual }) {
  return element(
    "p.extreme",
    element("b", "Most extreme: "),
    badge(cluster),
    `, with ${percent(cluster.share)} of points. ${feature.name} averages ${inUnits(value, feature)} in it, ` +
      `against ${inUnits(usual, feature)} over all.`,
  );
}

function fate(cluster) {
  if (cluster.state === "live") return null;
  return element("span.fate", cluster.mergedInto ? `merged into ${cluster.mergedInto}` : "no longer seen");
}

/** The most severe lasting changes, possible ones and open gaps. Passing ones fill what room is left. */
function changes(story) {
  const [sustained, suspected, temporary] = ["sustained", "suspected", "temporary"].map(story.episodesOf);
  const open = story.episodesOf("gap").filter((gap) => gap.open);
  const pressing = worstFirst(
    [sustained, suspected, open].flatMap((all) => worstFirst(all).slice(0, TOLD_DRIFTS)),
  );
  const passed = worstFirst(temporary).slice(0, Math.max(0, TOLD_DRIFTS - 1 - pressing.length));
  const told = [...pressing, ...passed];
  const line = (episode) => {
    const mark = element("b.number", `${episode.number ?? ""}`);
    mark.style.background = episode.colour;
    const title = element("b", closeUpLink(story, episode, episode.label));
    const words = element("span", title, " ", severityTag(episode.severity), " ", episode.summary);
    return keyed(episode.id, element("li", mark, words));
  };
  const calm = story.judging ? "No drift was found." : story.timeScales;
  const moved = movers(story).map((cluster) => `${cluster.id}`);
  const lesser = story.sustained - Math.min(sustained.length, TOLD_DRIFTS);
  return [
    element("h3", "What changed"),
    element("ul.told", told.map(line), told.every((each) => each.kind === "gap") && element("li", calm)),
    element(
      "p.note",
      lesser > 0 && `There ${lesser > 1 ? "were" : "was"} ${counted(lesser, "more lasting change")}. `,
      story.temporary > passed.length &&
        `In all, ${counted(story.temporary, "passing change")} came and went. `,
      moved.length > 0 &&
        `Cluster${moved.length > 1 ? "s" : ""} ${listed(moved)} moved by a whole width or more. `,
      gapsInWords(story),
    ),
    silencesInWords(story),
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
    open.length > TOLD_DRIFTS && `Still silent or stuck: ${subjects(open)}.`,
  ];
}

function silencesInWords(story) {
  const silences = story.silences.filter(([, , muted]) => !muted);
  if (!silences.length) return null;
  const [from, to] = d3.greatest(silences, ([from, to]) => to - from);
  const place = inWhole(story);
  const longest = `There is no data for ${duration(to - from)}, from ${place(from)} to ${place(to)}`;
  const others =
    silences.length > 1 && `, nor in ${counted(silences.length - 1, "other stretch", "other stretches")}`;
  return element("p.silences", longest, others, ".");
}
