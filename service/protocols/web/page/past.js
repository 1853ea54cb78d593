// The past of the cluster or of one node, over a period that the address names, and the totals by project.
import { ask } from "./api.js";
import { charts } from "./charts.js";
import { h } from "./dom.js";
import { bytes, count, date, percent, share } from "./format.js";
import { address } from "./navigation.js";
import { card, choices, gpusOf, ifKnown, note, plainTable } from "./parts.js";

/** @typedef {import("./types.js").PastStatus} PastStatus */

/** @type {Record<string, {label: string, hours: number}>} */
const periods = {
  "1h": { label: "Hour", hours: 1 },
  "24h": { label: "Day", hours: 24 },
  "7d": { label: "Week", hours: 7 * 24 },
  "30d": { label: "30 days", hours: 30 * 24 },
};

/** @param {URLSearchParams} query */
export const periodIn = (query) => Object.keys(periods).find((name) => name === query.get("period")) ?? "24h";

/**
 * A frame is recorded each minute, so asking more often gains nothing, but in a service's first minutes.
 * @param {import("./api.js").Part<PastStatus[]> | undefined} history
 */
export const secondsToKeep = (history) => ((history?.value?.length ?? 0) > 30 ? 60 : 0);

/** @param {string} period @returns {Promise<{since: string, rows: import("./types.js").ReportRow[]}>} */
export function askForTotals(period) {
  const since = new Date(Date.now() - 3600000 * periods[period].hours);
  return ask("report", { by: "project", since: since.toISOString() });
}

/**
 * The period that is marked is the one that is drawn, also while another has been asked for.
 * @param {URLSearchParams} query @param {string} period
 * @param {import("./api.js").Part<PastStatus[]>} history @param {import("./types.js").Status} now
 */
export function historyCard(query, period, history, now) {
  /** @type {import("./charts.js").Plot<PastStatus>[]} */
  const plots = [
    {
      title: "Processors",
      format: count,
      top: now.processorsConfigured,
      lines: [
        { label: "allocated", isPromise: true, value: (past) => past.processorsAllocated },
        { label: "busy", value: (past) => past.processorsBusy },
      ],
    },
    {
      title: "Memory",
      format: bytes,
      isBytes: true,
      top: now.memoryConfigured,
      lines: [
        { label: "allocated", isPromise: true, value: (past) => past.memoryAllocated },
        { label: "used", value: (past) => past.memoryUsed },
      ],
    },
    {
      title: "GPUs",
      format: count,
      top: gpusOf(now).configured,
      lines: [
        { label: "allocated", isPromise: true, value: (past) => gpusOf(past).allocated },
        { label: "busy", value: (past) => gpusOf(past).busy },
      ],
    },
  ];
  /** @param {PastStatus[]} points */
  function content(points) {
    const drawn = charts(plots, points);
    if (!drawn) return note("Nothing is recorded for this period.");
    return [drawn, note(`From ${date(points[0].at)}. A gap is a time for which nothing was recorded or measured.`)];
  }
  const toolbar = h("div", { class: "toolbar" }, choices(query, "period", "Period", periods, period));
  return card("history", "History", toolbar, ifKnown(history, content));
}

/** @param {import("./api.js").Part<{since: string, rows: import("./types.js").ReportRow[]}>} totals */
export function totalsCard(totals) {
  /** @param {number | undefined} seconds */
  const hours = (seconds) => (seconds && seconds < 180 ? "under 0.1" : count(seconds && seconds / 3600));
  /** @param {import("./types.js").ReportRow} row */
  const cells = (row) => [
    row.key ? h("a", { href: address({ view: "activities", project: row.key }) }, row.key) : "no project",
    count(row.jobs),
    hours(row.processorSeconds),
    percent(share(row.usedProcessorSeconds, row.measuredProcessorSeconds)),
    hours(row.gpuSeconds),
    row.gpuSeconds === 0 ? "" : percent(share(row.usedGpuSeconds, row.measuredGpuSeconds)),
  ];
  const headings = ["Project", "Jobs", "Processor hours", "Really used", "GPU hours", "Really used"];
  return card(
    "totals",
    "Totals by project",
    ifKnown(totals, ({ since, rows }) => {
      if (rows.length === 0) return note(`No job has run since ${date(since)}.`);
      const largestFirst = [...rows].sort((a, b) => (b.processorSeconds ?? 0) - (a.processorSeconds ?? 0));
      return [
        note(`Allocated since ${date(since)}. The share that was really used is of the time that was measured.`),
        plainTable("totals-table", headings, largestFirst.map(cells)),
      ];
    }),
  );
}
