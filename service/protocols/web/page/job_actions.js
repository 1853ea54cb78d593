// Cancel, Hold, Release and Rerun. Each asks first, in a dialog that no refresh touches.
import { call, Refusal, wordsFor } from "./api.js";
import { byId, h, patch } from "./dom.js";
import { count } from "./format.js";
import { address, go, refreshNow } from "./navigation.js";
import { trouble } from "./parts.js";

/**
 * @typedef {import("./types.js").Job} Job
 * @typedef {{label: string, effect: string, applies: (job: Job) => boolean}} Action
 */

/**
 * One whose files have been staged in is Running while it waits, so the state does not tell.
 * @param {Job} job
 */
const mayStillWait = (job) => !job.ended && !job.cancelRequested && (!job.started || job.arraySize !== undefined);

/**
 * By the last part of its route.
 * @type {Record<string, Action>}
 */
const actions = {
  cancel: {
    label: "Cancel",
    effect: "It is stopped, and cannot be resumed.",
    applies: (job) => !job.ended && !job.cancelRequested,
  },
  hold: {
    label: "Hold",
    effect: "It will not start until it is released.",
    applies: (job) => mayStillWait(job) && !job.held,
  },
  release: { label: "Release", effect: "It may then start.", applies: (job) => mayStillWait(job) && Boolean(job.held) },
  rerun: {
    label: "Rerun",
    effect: "It is submitted again as a new job of yours, with the same inputs.",
    applies: (job) => Boolean(job.ended && job.owner),
  },
};

/** @param {Job} job @param {string} name */
function confirmAction(job, name) {
  const { label, effect } = actions[name];
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.setAttribute("aria-labelledby", "question");
  const close = () => dialog.close();
  dialog.addEventListener("close", () => {
    dialog.remove();
    // The button that opened it may have gone meanwhile.
    if (document.activeElement === document.body) byId("view").focus({ preventScroll: true });
  });
  addEventListener("popstate", close, { once: true });
  // One key for each dialog, so that a second try after a lost answer makes no second job.
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const unfinished = (job.arrayFailed ?? 0) + (job.arrayCancelled ?? 0);

  /** @param {SubmitEvent} event */
  async function act(event) {
    event.preventDefault();
    const failed = new FormData(/** @type {HTMLFormElement} */ (event.target)).has("failed");
    const rerun = name === "rerun" && { body: { failed }, headers: { "Idempotency-Key": key } };
    show(true);
    try {
      const answer = await (await call(`activities/${job.id}/${name}`, { method: "POST", ...rerun })).json();
      close();
      if (rerun) go(address({ view: "job", id: String(answer.id) }));
    } catch (error) {
      show(
        false,
        error instanceof Refusal
          ? error.message
          : `${wordsFor(error)} This may or may not have been done; it is safe to try again.`,
      );
    }
    refreshNow();
  }

  /** @param {boolean} isBusy @param {string} [problem] */
  function show(isBusy, problem) {
    const what = job.arraySize === undefined ? `job ${job.id}` : `array ${job.id}`;
    const onlyFailed =
      name === "rerun" &&
      unfinished > 0 &&
      h(
        "label",
        { class: "tick" },
        h("input", { type: "checkbox", name: "failed", checked: true }),
        `Only the ${count(unfinished)} that did not finish`,
      );
    patch(
      dialog,
      h(
        "form",
        { onsubmit: act },
        h("h2", { id: "question" }, `${label} ${what}${job.name ? `, “${job.name}”` : ""}?`),
        h("p", {}, effect, job.arraySize !== undefined && name !== "rerun" && " That goes for each of its elements."),
        onlyFailed,
        problem && trouble(problem),
        h(
          "div",
          { class: "toolbar" },
          h("button", { id: "confirm", disabled: isBusy }, `Yes, ${label.toLowerCase()} it`),
          h(
            "button",
            { id: "dismiss", type: "button", class: "quiet", autofocus: true, onclick: close },
            "No, go back",
          ),
        ),
      ),
    );
  }
  show(false);
  dialog.showModal();
}

/** @param {Job} job */
export function actionButtons(job) {
  const buttons = Object.entries(actions).map(
    ([name, { label, applies }]) =>
      applies(job) && h("button", { id: name, class: "quiet", onclick: () => confirmAction(job, name) }, label),
  );
  return h("div", { class: "toolbar" }, buttons);
}
