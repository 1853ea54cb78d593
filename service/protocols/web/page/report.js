// The view of a report: what jobs were allocated and really used, and how long they waited.
import { ask, Refusal } from "./api.js";
import { h } from "./dom.js";
import { changesIn, choiceField, textField, timeAsTyped, timeIn, withTimesInFull } from "./fields.js";
import { date } from "./format.js";
import { addressWith, go } from "./navigation.js";
import { note, trouble } from "./parts.js";
import { gapsIn, reportKeys, reportTable } from "./report_table.js";

const filters = { userName: "Account", project: "Project", inPartition: "Partition" };
const [quarterHour, day] = [900000, 86400000];

/** @param {number} time */
function offsetAt(time) {
  const minutes = -new Date(time).getTimezoneOffset();
  return (minutes < 0 ? "-" : "+") + new Date(60000 * Math.abs(minutes)).toISOString().slice(11, 16);
}

/**
 * The reader's offset from UTC at the start, and then each change of it.
 * @param {Date} since
 */
function zoneSince(since) {
  const earliest = Math.max(since.getTime(), Date.now() - 20 * 366 * day);
  const start = Math.floor(earliest / day) * day;
  const parts = [offsetAt(start)];
  for (let time = start; time < Date.now(); time += day) {
    if (offsetAt(time) === offsetAt(time + day)) continue;
    let change = time;
    while (offsetAt(change) === offsetAt(time)) change += quarterHour;
    parts.push(new Date(change).toISOString(), offsetAt(change));
  }
  return parts.join(",");
}

/** @param {URLSearchParams} query */
function keysIn(query) {
  const keys = [...new Set([query.get("by") || "project", query.get("then") ?? ""])].filter(Boolean);
  const unknown = keys.find((key) => !Object.keys(reportKeys).includes(key));
  if (unknown) throw new Refusal(`A report cannot be by “${unknown}”. Choose from the list.`);
  return keys;
}

/** @param {URLSearchParams} query */
function reportForm(query) {
  /** @param {string} name */
  const shownIn = (name) =>
    ["since", "until"].includes(name) ? timeAsTyped(query.get(name)) : (query.get(name) ?? "");
  /** @param {string} name */
  const common = (name) => ({ id: `field-${name}`, name, value: shownIn(name) });
  const keys = Object.fromEntries(Object.entries(reportKeys).map(([key, { label }]) => [key, label]));
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    go(addressWith(query, changesIn(/** @type {HTMLFormElement} */ (event.target), shownIn)));
  }
  return h(
    "form",
    { id: "question-form", class: "card fields", onsubmit },
    choiceField("By", common("by"), keys),
    choiceField("Then by", common("then"), { "": "nothing", ...keys }),
    choiceField("Per", common("per"), { "": "whole period", day: "day", week: "week", month: "month" }),
    textField("From", { ...common("since"), placeholder: "1 Jan 2026, or 90d" }),
    textField("Before", { ...common("until"), placeholder: "now" }),
    Object.entries(filters).map(([name, label]) => textField(label, common(name))),
    h("button", { id: "apply" }, "Show"),
  );
}

/** @type {import("./types.js").View<import("./types.js").ServiceState & {report: import("./types.js").Report, by: string[]}>} */
export const reportView = {
  tab: "report",
  source: (query) => `report ${query}`,
  title: () => "Reports",
  pauseSeconds: () => 60,

  settled(query) {
    const withDefaults = new URLSearchParams(query);
    if (!query.get("by")) withDefaults.set("by", "project");
    if (!query.get("since")) withDefaults.set("since", "30d");
    return withTimesInFull(withDefaults, ["since", "until"]);
  },

  async load(query) {
    const by = keysIn(query);
    const since = timeIn(query, "since", "From") ?? new Date(0);
    const until = timeIn(query, "until", "Before");
    if (since > new Date()) throw new Refusal("From: that is in the future. Give a time that has passed.");
    if (until && until <= since) throw new Refusal("Before: it must be later than From.");
    const terms = new URLSearchParams({ by: by.join(","), since: since.toISOString(), zone: zoneSince(since) });
    if (until) terms.set("until", until.toISOString());
    for (const name of ["per", ...Object.keys(filters)].filter((one) => query.get(one)))
      terms.set(name, query.get(name) ?? "");
    return { report: await ask("report", terms), by };
  },

  render(query, data, problem) {
    const report = data?.report;
    return [
      h("h1", { class: "unseen" }, "Reports"),
      reportForm(query),
      problem && trouble(problem),
      report &&
        h(
          "section",
          { id: "report", class: "card" },
          h("p", {}, `From ${date(report.since)} to ${date(report.until)}`),
          gapsIn(report),
          report.rows.length > 0
            ? reportTable("report-table", report, data.by)
            : note("No job is recorded for this period."),
        ),
    ];
  },
};
