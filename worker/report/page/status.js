// Says whether what is shown is current, and what is wrong if it is not. It stays in sight at the top.
"use strict";

const QUIET_SECONDS = 60;
const STALLED_SECONDS = 15;
const BEHIND_RECORDS = 10_000;
const ALL_REJECTED = 20; // in a row

/** Notices, the gravest first. Each has a `level`, a `title` of a few words, and a `text`. */
function noticesOf({ workers = [], unavailable = [], input }) {
  const notices = workers.map((worker) => workerNotice(worker, workers.length > 1)).filter(Boolean);
  if (unavailable.length && !notices.length) {
    const text = `No worker answers for ${listed(unavailable.map(plainName)).toLowerCase()}, so some models are missing.`;
    notices.push({ level: "failed", title: "Incomplete", text });
  }
  const inputs = input ? [input] : workers.map((worker) => worker.input);
  return [...notices, rejectionNotice(inputs, !input)].filter(Boolean);
}

function workerNotice({ url, fault, waiting, input }, named) {
  const who = named ? `The worker at ${url}` : "The worker";
  const stuck = (why) => ({ level: "failed", title: "Stuck", text: `${who} is not reading its input: ${why}.` });
  if (fault) return stuck(fault);
  // A reason is a phrase, or whole sentences.
  if (waiting) return { level: "failed", title: "Not ready", text: waiting.endsWith(".") ? waiting : `${who} is ${waiting}.` };
  if (input.stalledSeconds < STALLED_SECONDS) return null;
  return stuck(`${counted(input.lag, "record has", "records have")} waited for ${duration(1000 * input.stalledSeconds)}`);
}

function rejectionNotice(inputs, live) {
  const [rejected, points] = ["rejected", "points"].map((field) => d3.sum(inputs, (input) => input[field]));
  if (!rejected) return null;
  const { inARow, example } = d3.greatest(inputs, (input) => (input.rejected ? (input.inARow ?? 0) : -1));
  const more = `${live ? "The latest" : "The commonest reason"}: ${example} The dead letters have them all.`;
  if (!points) {
    const text = `Every record so far (${whole(rejected)}) was rejected. ${more}`;
    return { level: "failed", title: "Rejecting every record", text };
  }
  if (inARow >= ALL_REJECTED) {
    const text = `The last ${counted(inARow, "record")} of a partition were all rejected. ${more}`;
    return { level: "failed", title: "Rejecting records", text };
  }
  const text = `${counted(rejected, "record was", "records were")} rejected, and ${counted(points, "point")} accepted. `;
  return { level: "warning", text: text + more };
}

/** For workers that have nothing wrong. */
function pulse(workers) {
  const inputs = workers.map((worker) => worker.input);
  const [lag, read] = [d3.sum(inputs, (each) => each.lag), inputs.filter((each) => each.quietSeconds != null)];
  const quiet = d3.min(read, (each) => each.quietSeconds);
  if (lag >= BEHIND_RECORDS) return { level: "warning", title: `Catching up, ${whole(lag)} records behind` };
  if (quiet == null) return { level: "quiet", title: "Connected, and waiting for a record" };
  if (quiet >= QUIET_SECONDS) return { level: "quiet", title: `Connected, no record for ${duration(1000 * quiet)}` };
  return { level: "live", title: "Live" };
}

/** In place of a page, while there is no model to show. */
function emptyPage(status) {
  const failure = noticesOf(status).find((notice) => notice.title);
  const passedOver = d3.sum(status.workers ?? [], (worker) => worker.input.passedOver);
  const [title, text] = failure
    ? [failure.title, failure.text]
    : passedOver
      ? ["Every record is passed over", "Check the values of where and features."]
      : ["No points yet", "A model appears with its first valid point."];
  return [element("h1", title), element("p", text)];
}

/** `error` is why the page could not be brought up to date, and `asOf` is when it last was. */
function showStatus({ status, error, asOf }, live) {
  const notices = status ? noticesOf(status) : [];
  if (error && live && !notices.some((notice) => notice.title)) {
    notices.unshift({ level: "failed", title: "Not updating", text: error });
  }
  const clock = asOf?.toLocaleTimeString("en-GB");
  if (error && live && asOf) notices.push({ level: "failed", text: `What is shown is from ${clock}. Trying again.` });
  const { level = "", title = "" } = live ? (notices.find((notice) => notice.title) ?? pulse(status.workers)) : {};
  const badge = withProperties(document.getElementById("status"), { className: level });
  patchChildren(badge, [new Text(level === "live" ? `${title}, as of ${clock}` : title)]);
  const lines = notices.map((notice) => element(`p.${notice.level}`, notice.text));
  patchChildren(document.getElementById("notices"), lines);
  const header = document.querySelector("header");
  header.classList.toggle("live", live);
  document.documentElement.style.setProperty("--header", `${live ? header.offsetHeight : 0}px`);
}
