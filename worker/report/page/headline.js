// The story in a few sentences, before any chart.
"use strict";

const TOLD_CLUSTERS = 4;
const TOLD_DRIFTS = 4;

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
  const found = story.clusters.length + story.clustersLeftOut;
  if (!found) return "No pattern has formed yet";
  const main = story.clusters.filter((cluster) => cluster.share >= 0.05).length;
  const dominated = main < found && d3.sum(story.bySize.slice(0, main), (each) => each.share) >= 0.7;
  const seen = dominated ? counted(main, "main pattern") : counted(found, "pattern");
  const sustained = story.episodesOf("sustained");
  const atLeast = story.eventsLeftOut && !story.driftsComplete ? "at least " : "";
  if (!sustained.length) {
    return `${seen}, and ${story.episodesOf("suspected").length ? "a change may be under way" : "no lasting change"}`;
  }
  const latest = sustained.at(-1);
  const when = `${story.timed ? "from" : "at"} ${story.place(latest.from)}`;
  const what = latest.feature ? `in ${latest.feature}, ${when}` : when;
  if (sustained.length === 1 && !atLeast) return `${seen}, and one lasting change: ${what}`;
  return `${seen}, and ${atLeast}${counted(sustained.length, "lasting change")}: the latest ${what}`;
}

function scope(story) {
  const features = story.features.length + story.featuresLeftOut;
  const span = story.stretch({ from: story.edges[0], to: story.edges.at(-1) });
  return `${counted(story.points, "point")} with ${counted(features, "feature")}, ${span}.`;
}

function patterns(story) {
  const told = story.bySize.slice(0, TOLD_CLUSTERS);
  const rest = story.clusters.length + story.clustersLeftOut - told.length;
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
  const earlier = sustained.length - TOLD_DRIFTS;
  const temporary = story.episodesOf("temporary").length;
  return [
    element("h3", "What changed"),
    lines.length ? element("ul.told", lines) : element("p", "No sustained drift was found."),
    element(
      "p.note",
      earlier > 0 && `${counted(earlier, "earlier change is", "earlier changes are")} under Events. `,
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
