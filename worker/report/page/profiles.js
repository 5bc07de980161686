// Each cluster's values in the user's units, shaded by how far they are from the stream's mean.
"use strict";

const shade = d3.scaleLinear([-2, 0, 2], ["#9cc3ec", "#ffffff", "#f5b183"]).clamp(true);

function profilesSection(story) {
  const { features, everything } = story;
  const heading = (text) => withProperties(element("th", text), { scope: "col" });
  const head = element("tr", ["Share", ...features.map((feature) => feature.name)].map(heading));
  const bodies = [...story.clusters, everything].map((series) => {
    const name = withProperties(element("th", badge(series)), { scope: "rowgroup", colSpan: features.length + 1 });
    const cells = features.map((_, index) => profileCell(story, series, index));
    return element("tbody", element("tr", name), element("tr", element("td", percent(series.share)), cells));
  });
  return section(
    "profiles",
    "What each cluster looks like",
    "The mean of its points in your own units, ± the cluster's latest standard deviation. " +
      "Orange is above the mean of all points, and blue is below.",
    element("div.scrolls", element("table", element("thead", head), bodies)),
  );
}

function profileCell(story, series, index) {
  const feature = story.features[index];
  const [mean, spread] = [series.mean[index], series.spread?.[index]];
  const cell = element("td", amount(mean, feature));
  if (mean == null) return cell;
  if (spread != null) cell.append(element("small", ` ±${amount(spread, feature)}`));
  cell.style.background = shade((mean - story.everything.mean[index]) / feature.scale);
  return cell;
}
