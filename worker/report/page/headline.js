// The story in a few sentences, before any chart.
"use strict";

const TOLD_CLUSTERS = 4;
const TOLD_DRIFTS = 3;
const MAIN_SHARE = 0.05;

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

function verdict(story) {
  if (!story.found) return "No pattern has formed yet";
  const main = story.bySize.filter((cluster) => cluster.share >= MAIN_SHARE);
  const dominated = main.length < story.found && d3.sum(main, (each) => each.share) >= MAIN_COVERAGE;
  const seen = dominated ? counted(main.length, "main pattern") : counted(story.found, "pattern");
  if (!story.sustained) {
    return `${seen}, and ${story.episodesOf("suspected").length ? "a change may be under way" : "no lasting change"}`;
  }
  const changes = `${seen} and ${counted(story.sustained, "lasting change")}`;
  const latest = story.episodesOf("sustained").at(-1);
  if (!latest) return changes;
  const what = latest.feature ? `in ${latest.feature} ` : "";
  return `${changes}, ${story.sustained > 1 ? "the latest " : ""}${what}from ${story.place(latest.from)}`;
}

function scope(story) {
  const features = story.features.length + story.featuresLeftOut;
  const span = story.stretch({ from: story.edges[0], to: story.edges.at(-1) });
  return `${counted(story.points, "point")} with ${counted(features, "feature")}, ${span}.`;
}

function patterns(story) {
  const told = story.bySize.slice(0, TOLD_CLUSTERS);
  const rest = story.found - told.length;
  const restShare = 1 - story.outliers.share - d3.sum(told, (cluster) => cluster.share);
  const line = (cluster) =>
    element("li", element("b.figure", percent(cluster.share)), element("span", badge(cluster), fate(cluster)));
  return [
    element("h3", "What is in it"),
    element("ul.told", told.map(line)),
    element(
      "p.note",
      rest > 0 && `${counted(rest, "more cluster holds", "more clusters hold")} ${percent(restShare)} of points. `,
      `${percent(story.outliers.share)} of points fit no cluster.`,
    ),
  ];
}

function fate(cluster) {
  if (cluster.state === "live") return null;
  return element("span.fate", cluster.mergedInto ? `merged into ${cluster.mergedInto}` : "no longer seen");
}

function changes(story) {
  const sustained = story.episodesOf("sustained");
  const line = (mark, episode) => element("li", mark, element("span", episode.summary));
  const lines = [
    ...sustained.slice(-TOLD_DRIFTS).map((each) => line(element("b.number", `${each.number}`), each)),
    ...story.episodesOf("suspected").map((each) => line(element("b.number.suspected", "?"), each)),
  ];
  const earlier = story.sustained - Math.min(sustained.length, TOLD_DRIFTS);
  const temporary = story.episodesOf("temporary").length;
  return [
    element("h3", "What changed"),
    element("ul.told", lines, !story.sustained && element("li", "No sustained drift was found.")),
    element(
      "p.note",
      earlier > 0 && `${counted(earlier, "lasting change")} came before. `,
      temporary > 0 && `${counted(temporary, "temporary drift")} came and went. `,
      gapsInWords(story.episodesOf("gap")),
    ),
  ];
}

function gapsInWords(gaps) {
  const subjects = (some) => {
    const names = [...new Set(some.map((gap) => gap.feature ?? "the whole key"))];
    return names.length > 3 ? counted(names.length, "feature") : listed(names);
  };
  const open = gaps.filter((gap) => gap.open);
  return [
    gaps.length > 0 && `The data had ${counted(gaps.length, "gap")}, in ${subjects(gaps)}. `,
    open.length > 0 && `Still not reporting: ${subjects(open)}.`,
  ];
}
