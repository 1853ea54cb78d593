// The question before an action. No refresh touches it, and it ends with the sign-in that opened it.
import { Refusal, wordsFor } from "./api.js";
import { byId, h, patch } from "./dom.js";
import { go, refreshNow } from "./navigation.js";
import { note, trouble } from "./parts.js";

/**
 * `act` may give an address to go to afterwards.
 * @typedef {{title: string, content: import("./dom.js").Child, yes: string, act: (fields: FormData) => Promise<string | void>}} Question
 */

/** @type {HTMLDialogElement | undefined} */
let latest;

export function closeDialog() {
  latest?.close();
  latest?.remove();
  latest = undefined;
}

/**
 * A request that has been sent cannot be called back, so from then on no button offers that.
 * @param {Question} question @param {boolean} isSent @param {() => void} close
 */
function buttons({ yes }, isSent, close) {
  return [
    isSent && note("This has been sent, and can no longer be stopped."),
    h(
      "div",
      { class: "toolbar" },
      h("button", { id: "confirm", disabled: isSent }, yes),
      h(
        "button",
        { id: "dismiss", type: "button", class: "quiet", autofocus: true, onclick: close },
        isSent ? "Close" : "No, go back",
      ),
    ),
  ];
}

/** @param {Question} question */
export function askFirst(question) {
  closeDialog();
  const dialog = (latest = document.body.appendChild(document.createElement("dialog")));
  dialog.setAttribute("aria-labelledby", "question");
  const close = () => dialog.close();
  dialog.addEventListener("close", () => {
    if (dialog.open) return;
    dialog.remove();
    // The button that opened it may have gone meanwhile.
    if (document.activeElement === document.body) byId("view").focus({ preventScroll: true });
  });
  addEventListener("popstate", close, { once: true });

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    const fields = new FormData(/** @type {HTMLFormElement} */ (event.target));
    show(true);
    try {
      const next = await question.act(fields);
      if (next && dialog.open) go(next);
      close();
    } catch (error) {
      const doubt = error instanceof Refusal ? "" : " This may or may not have been done; it is safe to try again.";
      show(false, wordsFor(error) + doubt);
      // Whoever has closed the dialog meanwhile must still learn of the failure.
      if (!dialog.open && latest === dialog) document.body.appendChild(dialog).showModal();
    }
    refreshNow();
  }

  /** @param {boolean} isSent @param {string} [problem] */
  function show(isSent, problem) {
    const title = h("h2", { id: "question" }, question.title);
    patch(
      dialog,
      h("form", { onsubmit }, title, question.content, problem && trouble(problem), buttons(question, isSent, close)),
    );
  }
  show(false);
  dialog.showModal();
}
