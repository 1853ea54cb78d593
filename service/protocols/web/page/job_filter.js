// The job list's form, and the filter that it stands for. The address holds the fields as they were typed.
import { Refusal } from "./api.js";
import { readDate } from "./dates.js";
import { h } from "./dom.js";
import { date } from "./format.js";
import { addressWith, go } from "./navigation.js";

/**
 * Each field's label, and the term of the filter that the service names if it refuses the value.
 * @type {Record<string, {label: string, term?: string, hint?: string}>}
 */
const fields = {
  search: { label: "Search", term: "Search", hint: "Name, owner, account or id" },
  state: { label: "State", term: "State" },
  wasting: { label: "Wasting", term: "Wasting" },
  userName: { label: "Account", term: "UserName" },
  owner: { label: "Owner", term: "Owner", hint: "login or whole subject" },
  name: { label: "Exact name", term: "JobName" },
  project: { label: "Project", term: "JobProject" },
  onNode: { label: "Node", term: "OnNode", hint: "n001 or n[001-004]" },
  ids: { label: "Ids", term: "ActivityIdRange", hint: "10-20" },
  array: { label: "In array", term: "InArray", hint: "the array's id" },
  basis: { label: "Time", term: "DateTimeRange" },
  start: { label: "From", hint: "25 Dec 14:30, or 2h" },
  end: { label: "Before", hint: "2026-12-26" },
};
const alwaysShown = ["search", "state"];
const ownParameters = ["view", "mine", "sort", "after", "before", "limit"];

/** @param {string} name @param {string} problem */
const refusalOf = (name, problem) => new Refusal(`${fields[name].label}: ${problem}`);

/** @param {URLSearchParams} query @param {string} name */
function timeIn(query, name) {
  const typed = query.get(name)?.trim();
  try {
    return typed ? readDate(typed) : undefined;
  } catch (error) {
    throw refusalOf(name, `“${typed}” ${/** @type {Error} */ (error).message}`);
  }
}

/** @param {string | null} ids */
function checkIds(ids) {
  if (!ids) return;
  const [whole, first, last] = /^\s*(\d*)\s*(?:-\s*(\d*)\s*)?$/.exec(ids) ?? [];
  if (!whole) throw refusalOf("ids", `“${ids}” is not an id, or a range such as 10-20.`);
  if (first && last && Number(first) > Number(last)) throw refusalOf("ids", "the lower id must come first.");
}

/**
 * Throws a Refusal in the form's words. A parameter that the form lacks is passed on, for the service to judge.
 * @param {URLSearchParams} query
 */
export function filterIn(query) {
  const terms = new URLSearchParams(query);
  for (const name of [...ownParameters, "start", "end"]) terms.delete(name);
  checkIds(query.get("ids"));
  const [start, end] = [timeIn(query, "start"), timeIn(query, "end")];
  if (start && end && start >= end)
    throw refusalOf("end", "it must be later than From. For one whole day, give the day after it.");
  if (start) terms.set("start", start.toISOString());
  if (end) terms.set("end", end.toISOString());
  if (query.has("mine") && query.get("owner")) throw refusalOf("owner", "clear it, or untick Mine.");
  if (query.has("mine")) terms.set("owner", "");
  return terms;
}

/**
 * The service names a field by its term or its parameter.
 * @param {string} message
 */
export function inFormWords(message) {
  const [, named, problem] = /^(\w+): (.*)$/s.exec(message) ?? [];
  const field = Object.entries(fields).find(([name, { term }]) => named === name || (term && named === term));
  if (field) return `${field[1].label}: ${problem}`;
  return named === "After" ? problem : message;
}

/**
 * How the dates were understood.
 * @param {URLSearchParams} terms
 */
export function periodOf(terms) {
  const [start, end] = [terms.get("start"), terms.get("end")];
  const bounds = [start && `from ${date(start)}`, end && `before ${date(end)}`].filter(Boolean).join(" and ");
  return bounds && `${terms.get("basis") ?? "submitted"} ${bounds}`;
}

/** @param {URLSearchParams} query @param {HTMLFormElement} form */
function apply(query, form) {
  /** @type {Record<string, string>} */
  const changes = { mine: "", after: "", before: "" };
  new FormData(form).forEach((value, name) => (changes[name] = String(value).trim()));
  go(addressWith(query, changes));
}

/** @param {URLSearchParams} query @param {string | undefined} problem */
export function filterForm(query, problem) {
  /** @param {string} name */
  const isAtFault = (name) => Boolean(problem?.startsWith(`${fields[name].label}: `));
  /** @param {string} name */
  const common = (name) => ({
    id: `field-${name}`,
    name,
    value: query.get(name) ?? "",
    "aria-invalid": isAtFault(name) && "true",
  });
  const onchange = (/** @type {{target: HTMLInputElement}} */ event) => event.target.form?.requestSubmit();
  /** @param {string} name */
  const text = (name, type = "text") =>
    h(
      "label",
      { class: name },
      fields[name].label,
      h("input", { ...common(name), type, placeholder: fields[name].hint }),
    );
  /** @param {string} name @param {string[]} values @param {string} otherwise */
  function choice(name, values, otherwise) {
    const offered = new Set(["", ...values, query.get(name) ?? ""]);
    const options = [...offered].map((value) =>
      h("option", { key: value, value }, value.replaceAll(",", " or ") || otherwise),
    );
    return h("label", { class: name }, fields[name].label, h("select", { ...common(name), onchange }, options));
  }
  const tick = (/** @type {HTMLInputElement} */ box) => (box.checked = query.has("mine"));
  const further = Object.keys(fields).filter((name) => !alwaysShown.includes(name));
  const inUse = further.filter((name) => query.get(name));
  const summary = inUse.map((name) => `${fields[name].label} ${query.get(name)}`).join(" · ");

  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    apply(query, /** @type {HTMLFormElement} */ (event.target));
  }
  return h(
    "form",
    { id: "filter", class: "card", role: "search", onsubmit },
    h(
      "div",
      { class: "fields" },
      text("search", "search"),
      choice("state", ["Pending,Running", "Pending", "Running", "Finished", "Failed", "Cancelled"], "any"),
      h(
        "label",
        { class: "tick" },
        h("input", { id: "field-mine", type: "checkbox", name: "mine", value: "1", onchange, draw: tick }),
        "Mine",
      ),
      h("button", { id: "apply" }, "Filter"),
    ),
    h(
      "details",
      { id: "more-filters", open: further.some(isAtFault) },
      h("summary", {}, "More filters", summary && `: ${summary}`),
      h(
        "div",
        { class: "fields" },
        ["userName", "owner", "name", "project", "onNode", "ids", "array"].map((name) => text(name)),
        choice("wasting", ["any", "processors", "gpu", "memory"], "or not"),
        choice("basis", ["active", "ended"], "submitted"),
        text("start"),
        text("end"),
      ),
    ),
  );
}
