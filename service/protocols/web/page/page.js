// Shows the view that the address names, keeps it fresh, and says when it is not.
import { activitiesView, filterForm } from "./activities.js";
import { Refusal } from "./api.js";
import { clusterView } from "./cluster.js";
import { nodeView } from "./node.js";
import { duration, make } from "./parts.js";

const refreshMilliseconds = 10000;
/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const content = make("div", { id: "content" });
let latestRequest = 0;
let timer = 0;
let shownAt = 0;

/** @param {string} message */
function warn(message) {
  if (byId("alert").textContent !== message) byId("alert").textContent = message;
  byId("alert").hidden = !message;
}

/** @param {import("./api.js").Answer} answer */
function warningFor({ scheduler, accepting }) {
  if (!scheduler || scheduler.reachable) return accepting ? "" : "An administrator has stopped the service from accepting new activities.";
  return `Slurm is not answering. States and allocations are ${scheduler.ageSeconds === undefined ? "not known" : `${duration(scheduler.ageSeconds)} old`}.`;
}

/** @param {string} [focusedId] */
async function refresh(focusedId) {
  clearTimeout(timer);
  const request = ++latestRequest;
  const query = new URLSearchParams(location.search);
  const view = query.get("view") === "activities" ? activitiesView : query.get("view") === "node" ? nodeView : clusterView;
  try {
    const shown = await view(query);
    if (request !== latestRequest) return;
    const focused = document.activeElement?.id || focusedId;
    // The maps get their height only once drawn; until then the page must not shrink under the reader.
    content.style.minHeight = `${content.offsetHeight}px`;
    content.replaceChildren(...shown.content);
    if (focused !== undefined) (document.getElementById(focused) ?? byId("view")).focus({ preventScroll: true });
    shownAt = Date.now();
    byId("updated").textContent = `Updated ${new Date(shownAt).toLocaleTimeString()}`;
    warn(warningFor(shown.answer));
  } catch (error) {
    if (request !== latestRequest) return;
    const age = shownAt ? ` What you see is ${duration((Date.now() - shownAt) / 1000)} old.` : "";
    warn((error instanceof Refusal ? error.message : "The service is not answering.") + age);
  }
  timer = setTimeout(() => document.hidden || refresh(), refreshMilliseconds);
}

function show() {
  const query = new URLSearchParams(location.search);
  const activities = query.get("view") === "activities";
  const focused = document.activeElement?.id;
  byId("tab-cluster").setAttribute("aria-current", activities ? "false" : "page");
  byId("tab-activities").setAttribute("aria-current", activities ? "page" : "false");
  document.title = `${activities ? "Activities" : query.get("name") ?? "Cluster"} · besd`;
  content.replaceChildren();
  content.style.minHeight = "";
  byId("view").replaceChildren(activities ? filterForm(query, go) : "", content);
  shownAt = 0;
  refresh(focused || undefined);
}

/** @param {string} target */
function go(target) {
  history.pushState(null, "", new URL(target, location.href));
  show();
}

document.addEventListener("click", (event) => {
  const target = event.target instanceof Element && event.target.closest("a")?.getAttribute("href");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(target);
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => refresh());
addEventListener("popstate", show);
show();
