// The past of the cluster or of one node, over a period that the address names, and the totals by project.
import { ask } from "./api.js";
import { charts } from "./charts.js";
import { h } from "./dom.js";
import { bytes, count, date } from "./format.js";
import { address } from "./navigation.js";
import { card, choices, gpusOf, ifKnown, note } from "./parts.js";
import { gapsIn, reportTable } from "./report_table.js";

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

/** @param {string} period @returns {Promise<import("./types.js").Report>} */
export function askForTotals(period) {
  const since = new Date(Date.now() - 3600000 * periods[period].hours);
  return ask("report", { by: "project", since: since.toISOString() });
}

/** @param {PastStatus} past @param {"processorNodes" | "usedMemoryNodes"} figure */
const onNodes = ({ coverage }, figure) =>
  coverage ? `on ${count(coverage[figure])} of ${count(coverage.nodes)} nodes` : false;

/** @type {import("./charts.js").Plot<PastStatus>} */
const coveragePlot = {
  title: "Nodes",
  format: count,
  lines: [
    { label: "all", isPromise: true, value: (past) => past.coverage?.nodes },
    { label: "measured", value: (past) => past.coverage?.processorNodes },
  ],
};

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
        { label: "busy", value: (past) => past.processorsBusy, remark: (past) => onNodes(past, "processorNodes") },
      ],
    },
    {
      title: "Memory",
      format: bytes,
      isBytes: true,
      top: now.memoryConfigured,
      lines: [
        { label: "allocated", isPromise: true, value: (past) => past.memoryAllocated },
        { label: "used", value: (past) => past.memoryUsed, remark: (past) => onNodes(past, "usedMemoryNodes") },
      ],
    },
    {
      title: "GPUs",
      format: count,
      top: gpusOf(now).configured,
      lines: [
        { label: "allocated", isPromise: true, value: (past) => gpusOf(past).allocated },
        {
          label: "busy",
          value: (past) => gpusOf(past).busy,
          remark: (past) => `of ${count(gpusOf(past).measured)} measured`,
        },
      ],
    },
  ];
  /** @param {PastStatus[]} points */
  function content(points) {
    const isPartial = points.some(({ coverage }) => coverage && coverage.processorNodes < coverage.nodes);
    const drawn = charts(isPartial ? [...plots, coveragePlot] : plots, points);
    if (!drawn) return note("Nothing is recorded for this period.");
    const lacksCoverage = points.some((past) =>
      past.resources?.some((one) => one.utilization !== undefined && !one.measured),
    );
    const remarks = [
      `From ${date(points[0].at)}. A gap is a time for which nothing was recorded or measured.`,
      isPartial && " “Busy” and “used” count only the nodes that were measured at the time.",
      lacksCoverage && " Busy GPUs are left out where an earlier besd did not record how many were measured.",
    ];
    return [drawn, note(remarks)];
  }
  const toolbar = h("div", { class: "toolbar" }, choices(query, "period", "Period", periods, period));
  return card("history", "History", toolbar, ifKnown(history, content));
}

/** @param {import("./api.js").Part<import("./types.js").Report>} totals */
export function totalsCard(totals) {
  /** @param {import("./types.js").Report} report */
  function content(report) {
    const more = h("a", { href: address({ view: "report", since: report.since }) }, "See more in Reports");
    if (report.rows.length === 0) return [gapsIn(report), note(`No job is recorded since ${date(report.since)}.`)];
    return [
      gapsIn(report),
      note(`Allocated since ${date(report.since)}. `, more),
      reportTable("totals-table", report, ["project"]),
    ];
  }
  return card("totals", "Totals by project", ifKnown(totals, content));
}
