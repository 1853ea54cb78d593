// Shows the view that the address names, keeps it fresh, and says when it is not.
import { keyInStorage, Refusal, wordsFor } from "./api.js";
import { dropRemovedCharts } from "./charts.js";
import { clusterView } from "./cluster.js";
import { closeDialog } from "./dialog.js";
import { byId, h, patch } from "./dom.js";
import { duration, sentence } from "./format.js";
import { jobView } from "./job.js";
import { jobsView } from "./jobs.js";
import { address, replaceAddress, returnToPlace, startNavigation } from "./navigation.js";
import { nodeView } from "./node.js";
import { queueView } from "./queue.js";
import { reportView } from "./report.js";
import { findIdentity, identity, mayAct, signInForm, signInProblem, whoIsSignedIn } from "./sign_in.js";
import { signInsView } from "./sign_ins.js";
import { submitView } from "./submit.js";

/** @type {Record<string, import("./types.js").View<any>>} */
const views = {
  cluster: clusterView,
  activities: jobsView,
  job: jobView,
  node: nodeView,
  queue: queueView,
  report: reportView,
  submit: submitView,
  "sign-ins": signInsView,
};
const patienceSeconds = 3;

/** @typedef {{data: import("./types.js").ServiceState, loadedAt: number}} Loaded */
/**
 * By source, the latest last. With these, Back and an outage have something to show.
 * @type {Map<string, Loaded>}
 */
const loaded = new Map();
/**
 * The request for the current address, while it is under way.
 * @type {{startedAt: number} | undefined}
 */
let request;
/**
 * Why the last one failed.
 * @type {unknown}
 */
let failure;
/** The source of what is on the screen. A list stays there until the next has come. */
let shown = "";
let timer = 0;

/**
 * Asking again would not help.
 * @param {unknown} error
 */
const isFinal = (error) => error instanceof Refusal && error.status < 429;

function current() {
  const query = new URLSearchParams(location.search);
  const view = views[Object.keys(views).find((name) => name === query.get("view")) ?? "cluster"];
  return { query, view, source: view.source(query) };
}

/** Makes the address mean the same to whoever it is sent to. */
function settleAddress() {
  const { query, view } = current();
  const settled = identity && view.settled?.(query);
  if (settled && String(settled) !== String(query)) replaceAddress(address(settled));
}

/** @param {import("./types.js").ServiceState | undefined} state */
function warningAbout(state) {
  const scheduler = state?.scheduler;
  if (scheduler?.reachable === false) {
    const age = scheduler.ageSeconds === undefined ? "not known" : `${duration(scheduler.ageSeconds)} old`;
    return ["Slurm is not answering.", `States and allocations are ${age}.`];
  }
  return state?.accepting === false ? ["An administrator has stopped the service from accepting new jobs."] : [];
}

/** It runs each second, so a service that hangs is noticed without waiting for the request to fail. */
function showWarning() {
  const now = Date.now();
  const last = identity ? loaded.get(shown) : undefined;
  const hangs = request && now - request.startedAt > 1000 * patienceSeconds;
  // A view that has nothing to show gives the service's words itself.
  const isUnsaid = failure && (last || !(failure instanceof Refusal));
  let [cause, age] = warningAbout(last?.data);
  if (hangs || isUnsaid) {
    cause = isUnsaid ? sentence(wordsFor(failure)) : "The service is not answering.";
    const subject = shown === current().source ? "What you see is" : "What you see is the list from before, which is";
    age = last ? `${subject} ${duration((now - last.loadedAt) / 1000)} old.` : "";
  }
  // Only the cause is an alert, so that a screen reader does not count the seconds aloud.
  patch(byId("warning"), cause && [h("span", { role: "alert" }, cause), ` ${age ?? ""}`]);
  byId("warning").hidden = !cause;
}

/** @param {string} tab @param {Loaded | undefined} last */
function header(tab, last) {
  /** @param {string} name @param {string} label @param {string} href */
  const link = (name, label, href) =>
    h("a", { id: `tab-${name}`, href, "aria-current": name === tab && "page" }, label);
  const updated = last && `Updated ${new Date(last.loadedAt).toLocaleTimeString([], { timeZoneName: "short" })}`;
  return [
    h("span", { class: "brand" }, h("img", { src: "icon.svg", alt: "", width: "22", height: "22" }), "besd"),
    identity !== null &&
      h(
        "nav",
        { "aria-label": "Views" },
        link("cluster", "Cluster", address({})),
        link("activities", "Jobs", address({ view: "activities" })),
        link("queue", "Queue", address({ view: "queue" })),
        link("report", "Reports", address({ view: "report" })),
        mayAct() && link("submit", "Submit", address({ view: "submit" })),
      ),
    h("span", { id: "updated" }, updated),
    whoIsSignedIn(),
  ];
}

function render() {
  const { query, view, source } = current();
  const keepsList = !loaded.has(source) && !isFinal(failure) && view === jobsView && shown.startsWith("jobs ");
  if (!keepsList) shown = source;
  const last = loaded.get(shown);
  const problem = failure instanceof Refusal && !last ? failure.message : undefined;
  const waiting = !last && !failure && h("p", { class: "soft" }, "Loading…");

  const focused = document.activeElement;
  document.title = `${identity === null ? "Sign in" : view.title(query, last?.data)} · besd`;
  patch(byId("header"), header(view.tab, last));
  patch(
    byId("view"),
    identity === null ? signInForm() : [signInProblem(), view.render(query, last?.data, problem), waiting],
  );
  // What had the focus may have gone, as a button does once it has been used.
  if (focused && !focused.isConnected) byId("view").focus({ preventScroll: true });
  dropRemovedCharts();
  showWarning();
  if (loaded.has(source)) returnToPlace();
}

/** @param {string} source @param {import("./types.js").ServiceState} data */
function remember(source, data) {
  const most = 12;
  loaded.delete(source);
  loaded.set(source, { data, loadedAt: Date.now() });
  if (loaded.size > most) loaded.delete(loaded.keys().next().value);
}

async function refresh() {
  clearTimeout(timer);
  const own = (request = { startedAt: Date.now() });
  let error;
  try {
    // What was loaded or begun for one sign-in is not shown to the next.
    if (await findIdentity()) {
      loaded.clear();
      closeDialog();
    }
    if (request !== own) return;
    settleAddress();
    const { query, view, source } = current();
    const data = identity && (await view.load(query, loaded.get(source)?.data));
    if (data && request === own) remember(source, data);
  } catch (caught) {
    error = caught;
  }
  if (request !== own) return;
  request = undefined;
  failure = error;
  const { view, source } = current();
  // What the service will not give any more, as after a job has expired, must not linger.
  if (isFinal(error)) loaded.delete(source);
  const data = loaded.get(source)?.data;
  const usualPause = (data && view.pauseSeconds?.(data)) ?? 5;
  // What is slow to answer, such as a list of a million jobs, is asked less often.
  const tookSeconds = error ? 0 : (Date.now() - own.startedAt) / 1000;
  const pause = Math.max(usualPause, Math.min(15, 10 * tookSeconds));
  // The form needs no refreshing. A hidden tab is refreshed when it is shown again.
  if (identity !== null) timer = setTimeout(() => document.hidden || refresh(), 1000 * pause);
  render();
}

/** @param {{needsData?: boolean}} change */
function arrive({ needsData = true } = {}) {
  settleAddress();
  if (failure instanceof Refusal && current().source !== shown) failure = undefined;
  if (needsData) refresh();
  render();
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());
// Another tab has signed in or out.
addEventListener("storage", ({ key }) => {
  if (key !== keyInStorage) return;
  closeDialog();
  refresh();
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", render);
setInterval(showWarning, 1000);
startNavigation(arrive);
