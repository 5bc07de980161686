// When in the day each cluster is seen.
"use strict";

const MOST_CLOCKS = 12;

function hoursSection(story, choices) {
  const heading = "When in the day";
  const timed = story.bySize.filter((each) => story.clusters.includes(each) && d3.sum(each.hours ?? []) > 0);
  const hoursSeen = d3.range(24).filter((hour) => timed.some((cluster) => cluster.hours[hour] > 0));
  if (hoursSeen.length < 2) {
    const why = hoursSeen.length ? "all fall in the same hour of the day" : "have no times";
    return section("hours", heading, `The clusters' points ${why}, so there is nothing to show here.`);
  }
  const shown = d3.sort(timed.slice(0, MOST_CLOCKS), (cluster) => cluster.id);
  const zone = story.timezone === "UTC" ? "UTC" : `standard time in ${story.timezone}`;
  const panel = (cluster) =>
    figure(
      badge(cluster),
      chart(`${cluster.name} by hour of day`, () => hourBars(cluster, choices)),
    );
  return section(
    "hours",
    heading,
    `How each cluster's points spread over the hours of the day (${zone}). The dotted line is an even spread.` +
      (timed.length > shown.length ? ` These are the ${shown.length} largest clusters.` : ""),
    element("div.panels.small", shown.map(panel)),
  );
}

function hourBars(cluster, choices) {
  const total = d3.sum(cluster.hours);
  const bars = cluster.hours.map((count, hour) => ({
    from: hour,
    to: hour + 1,
    count,
    share: count / total,
  }));
  const twoDigits = d3.format("02d");
  const position = { x1: "from", x2: "to", y: "share" };
  return {
    height: 100,
    marginTop: 6,
    marginLeft: 34,
    marginRight: 10,
    marginBottom: 22,
    x: { domain: [0, 24], ticks: [0, 6, 12, 18, 24], tickFormat: twoDigits, label: null },
    y: {
      domain: [0, Math.max(0.1, ...bars.map((bar) => bar.share))],
      ticks: 2,
      tickFormat: "%",
      label: null,
    },
    marks: [
      Plot.rectY(bars, {
        ...position,
        inset: 0.5,
        fill: cluster.colour,
        opacity: emphasis(choices, cluster),
      }),
      Plot.ruleY([1 / 24], { stroke: INK, strokeDasharray: "1 3" }),
    ],
    targets: bars.map((bar) => ({
      x: bar.from + 0.5,
      lines: () => [`${twoDigits(bar.from)}:00 to ${twoDigits(bar.to)}:00: ${counted(bar.count, "point")}`],
    })),
  };
}
