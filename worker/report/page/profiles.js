// Each cluster's values in the user's units, with a bar for how far they are from the stream's mean.
"use strict";

const FULL_BAR = 2.5; // in units of a feature's usual variation

function profilesSection(story) {
  const { features, everything } = story;
  const bodies = [...story.clusters, everything].map((series) => {
    const name = withProperties(element("th", badge(series)), {
      scope: "rowgroup",
      colSpan: features.length + 1,
    });
    const cells = features.map((_, index) => profileCell(story, series, index));
    const values = element("tr", element("td", percent(series.share)), cells);
    return keyed(series.id, element("tbody", element("tr", name), values));
  });
  return section(
    "profiles",
    "What each cluster looks like",
    "Its latest centre ± its standard deviation, in your own units. " +
      "A bar to the right is above the mean of all points, and one to the left is below." +
      (story.featuresLeftOut ? " The features that best tell the clusters apart come first." : ""),
    scrolling(element("table", tableHead(["Share", ...features.map(titled)]), bodies)),
  );
}

function profileCell(story, series, index) {
  const feature = story.features[index];
  const [centre, spread] = [(series.centre ?? series.mean)[index], series.spread?.[index]];
  const cell = element("td", amount(centre, feature));
  if (centre == null) return cell;
  if (spread != null) cell.append(element("small", ` ±${amount(spread, feature)}`));
  if (feature.angle) return cell;
  const distance = (centre - story.everything.mean[index]) / feature.scale / FULL_BAR;
  const length = 50 * Math.min(Math.abs(distance), 1);
  const bar = element("div");
  Object.assign(bar.style, {
    width: `${length}%`,
    marginLeft: `${distance < 0 ? 50 - length : 50}%`,
    background: series.colour,
  });
  cell.append(element("div.gauge", bar));
  return cell;
}
