// A report's rows as a table, and what the report lacks.
import { h } from "./dom.js";
import { count, date, percent, sentence, share, shortName, wait } from "./format.js";
import { address } from "./navigation.js";
import { note, plainTable } from "./parts.js";

/**
 * @typedef {import("./types.js").Report} Report
 * @typedef {import("./types.js").ReportRow} Row
 */

/**
 * What a report can be by. `term` is the filter for the jobs of one row.
 * @type {Record<string, {label: string, term?: string}>}
 */
export const reportKeys = {
  project: { label: "Project", term: "project" },
  user: { label: "Account", term: "userName" },
  owner: { label: "Owner", term: "owner" },
  partition: { label: "Partition", term: "inPartition" },
  qos: { label: "Quality of service", term: "qos" },
  gpu: { label: "GPU model" },
};

/** @param {number | undefined} seconds */
const hours = (seconds) => (seconds && seconds < 180 ? "under 0.1" : count(seconds && seconds / 3600));

/**
 * Where nothing was allocated, there is no share to give.
 * @param {number | undefined} allocated @param {number | undefined} part @param {number | undefined} whole
 */
const shareOf = (allocated, part, whole) => (allocated === 0 ? "" : percent(share(part, whole)));

/** @type {{heading: string, isAboutGpus?: boolean, cell: (row: Row) => string}[]} */
const figures = [
  { heading: "Jobs", cell: (row) => count(row.jobs) },
  { heading: "Processor hours", cell: (row) => hours(row.processorSeconds) },
  {
    heading: "Really used",
    cell: (row) => shareOf(row.processorSeconds, row.usedProcessorSeconds, row.measuredProcessorSeconds),
  },
  {
    heading: "Measured",
    cell: (row) => shareOf(row.processorSeconds, row.measuredProcessorSeconds ?? 0, row.processorSeconds),
  },
  { heading: "GPU hours", isAboutGpus: true, cell: (row) => hours(row.gpuSeconds) },
  {
    heading: "GPUs really used",
    isAboutGpus: true,
    cell: (row) => shareOf(row.gpuSeconds, row.usedGpuSeconds, row.measuredGpuSeconds),
  },
  { heading: "Median wait", cell: (row) => wait(row.medianWaitSeconds) },
  { heading: "90% within", cell: (row) => wait(row.p90WaitSeconds) },
];

/** @param {Report} report @param {string} kind @param {string} key */
function keyCell({ since, until }, kind, key) {
  const { label, term } = reportKeys[kind];
  if (!key) return h("span", { class: "soft" }, `no ${kind === "gpu" ? "GPU" : label.toLowerCase()}`);
  const text = kind === "owner" ? shortName(key) : key;
  if (!term) return text;
  // A report's times are cut to whole seconds.
  const end = new Date(Date.parse(until) + 1000).toISOString();
  return h("a", { href: address({ view: "activities", [term]: key, basis: "active", start: since, end }) }, text);
}

/** @param {Report} report */
export const gapsIn = ({ gaps = [] }) =>
  gaps.map(({ since, until, why }) =>
    h(
      "p",
      { key: since, class: "problem gap" },
      `Jobs may be missing from ${date(since)} to ${date(until)}. ${sentence(why)}`,
    ),
  );

/**
 * The latest period comes first, and in each period the largest row.
 * @param {string} id @param {Report} report @param {string[]} by
 */
export function reportTable(id, report, by) {
  const mostRows = 1000;
  const { total } = report;
  const hasPeriods = report.rows.some((row) => row.period);
  const columns = figures.filter(({ isAboutGpus }) => !isAboutGpus || total.gpuSeconds);
  const sorted = [...report.rows].sort(
    (a, b) => (b.period ?? "").localeCompare(a.period ?? "") || (b.processorSeconds ?? 0) - (a.processorSeconds ?? 0),
  );
  const rows = sorted
    .slice(0, mostRows)
    .map((row) => [
      ...(hasPeriods ? [row.period] : []),
      ...by.map((kind) => keyCell(report, kind, row.keys[kind])),
      ...columns.map(({ cell }) => cell(row)),
    ]);
  const keyHeadings = [...(hasPeriods ? ["Period"] : []), ...by.map((kind) => reportKeys[kind].label)];
  const totalRow = [
    h("strong", {}, "All"),
    ...keyHeadings.slice(1).map(() => ""),
    ...columns.map(({ cell }) => cell(total)),
  ];
  return [
    plainTable(
      id,
      [...keyHeadings, ...columns.map(({ heading }) => heading)],
      rows.length > 1 ? [...rows, totalRow] : rows,
    ),
    sorted.length > mostRows &&
      note(`These are ${count(mostRows)} of ${count(sorted.length)} rows. “bes report” prints them all.`),
    Boolean(total.jobsWithUnknownGpus) &&
      note(`Slurm did not record the GPUs of ${count(total.jobsWithUnknownGpus)} of these jobs.`),
    note(
      "“Really used” is a share of the time that was measured, and “Measured” a share of the time that was allocated.",
    ),
  ];
}
