import { ask } from "./api.js";
import { address, badge, duration, make } from "./parts.js";

/** @param {import("./api.js").Activity} activity */
function row(activity) {
  const ran = activity.started && duration(((activity.ended ? Date.parse(activity.ended) : Date.now()) - Date.parse(activity.started)) / 1000);
  const nodes = activity.nodes ?? "";
  const where = /^[\w.-]+$/.test(nodes) ? make("a", { id: `node-of-${activity.id}`, href: address({ view: "node", name: nodes }) }, nodes) : nodes;
  const why = activity.reasonText ?? (activity.subState === "Executing" ? "" : activity.subState);
  const submitted = new Date(activity.submitted).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const cells = [String(activity.id), badge(activity.state), activity.name, activity.userName, activity.owner, submitted, ran, where, why];
  return make("tr", {}, ...cells.map((cell) => make("td", {}, cell ?? "")));
}

/** @param {import("./api.js").Activity[]} activities */
export function activityTable(activities) {
  if (activities.length === 0) return make("p", { class: "soft" }, "No activities.");
  const headings = ["Id", "State", "Name", "Account", "Owner", "Submitted", "Ran", "Nodes", "Why"].map((text) => make("th", { scope: "col" }, text));
  return make("div", { class: "scroll" }, make("table", {}, make("thead", {}, make("tr", {}, ...headings)), make("tbody", {}, ...activities.map(row))));
}

/** The fields are the route's own parameters. Made once for each address, so that a refresh spares what is being typed.
 * @param {URLSearchParams} query @param {(address: string) => void} go */
export function filterForm(query, go) {
  /** @param {string} label @param {string} name @param {string} [placeholder] */
  const text = (label, name, placeholder = "") => make("label", {}, label, make("input", { type: "text", name, placeholder, value: query.get(name) ?? "" }));
  /** @param {string} label @param {string} name @param {string[]} values @param {string} otherwise */
  const choice = (label, name, values, otherwise) => {
    const chosen = query.get(name) ?? "";
    const options = [...new Set(["", ...values, chosen])].map((value) => new Option(value.replaceAll(",", " or ") || otherwise, value, false, value === chosen));
    return make("label", {}, label, make("select", { name }, ...options));
  };
  const form = make("form", { class: "card" },
    choice("State", "state", ["Pending,Running", "Pending", "Running", "Finished", "Failed", "Cancelled"], "any"),
    text("Account", "userName"), text("Owner", "owner", "login or subject"), text("Name", "name"), text("Project", "project"),
    text("Node", "onNode"), text("Ids", "ids", "10-20"),
    choice("Time", "basis", ["active", "ended"], "submitted"), text("From (UTC)", "start", "YYYY-MM-DD"), text("Before (UTC)", "end", "YYYY-MM-DD"),
    make("button", { id: "apply" }, "Filter"));
  form.onsubmit = (event) => {
    event.preventDefault();
    const next = new URLSearchParams({ view: "activities" });
    new FormData(form).forEach((value, name) => value && next.append(name, String(value)));
    go(address(next));
  };
  return form;
}

/** @param {URLSearchParams} query @returns {Promise<import("./api.js").View>} */
export async function activitiesView(query) {
  const terms = new URLSearchParams(query);
  terms.delete("view");
  if (!terms.has("limit")) terms.set("limit", "100");
  for (const bound of ["start", "end"]) {
    if (terms.get(bound)?.length === "YYYY-MM-DD".length) terms.set(bound, `${terms.get(bound)}T00:00:00Z`);
  }
  const answer = await ask("activities", terms);
  /** @param {string} id @param {string} label @param {string} [after] */
  const page = (id, label, after) => {
    const next = new URLSearchParams(query);
    after ? next.set("after", after) : next.delete("after");
    return make("a", { id, href: address(next) }, label);
  };
  const pages = [query.has("after") ? page("first", "First page") : "", answer.nextCursor ? page("next", "Next page", answer.nextCursor) : ""];
  return { answer, content: [make("section", { class: "card" }, activityTable(answer.activities)), make("div", { class: "toolbar" }, ...pages)] };
}
