// Who is signed in, and signing in and out. No password or token is kept: each is exchanged for the service's cookie.
import { ask, call, home, keyInStorage, Refusal, wordsFor } from "./api.js";
import { byId, h } from "./dom.js";
import { shortName } from "./format.js";
import { refreshNow } from "./navigation.js";
import { note, trouble } from "./parts.js";

/**
 * Null if the service knows nobody, and undefined until it has said.
 * @type {import("./types.js").Identity | null | undefined}
 */
export let identity;
let problem = "";

export const mayAct = () => !identity?.session?.readOnly;

/** @param {string} code */
async function useLink(code) {
  const response = await call("session", { method: "POST", body: { code } });
  localStorage.setItem(keyInStorage, (await response.json()).key);
  problem = "";
}

async function useLinkInAddress() {
  const code = new URLSearchParams(location.hash.slice(1)).get("link");
  if (!code) return;
  // The secret stays out of the browser's history.
  history.replaceState(history.state, "", `${location.origin}${home}${location.search}`);
  try {
    await useLink(code);
  } catch (error) {
    problem = wordsFor(error);
  }
}

/** @returns {Promise<import("./types.js").Identity | null>} */
async function askWhoAmI() {
  try {
    return await ask("whoami");
  } catch (error) {
    if (!(error instanceof Refusal) || error.status !== 401) throw error;
    if (!error.message.startsWith("this sign-in")) return null;
    // That refusal has removed the cookie, and the browser may have a certificate.
    problem = error.message;
    return ask("whoami").catch(() => null);
  }
}

/** It is asked at each refresh, since another tab may have signed in or out. True if the answer has changed. */
export async function findIdentity() {
  await useLinkInAddress();
  const before = JSON.stringify(identity);
  identity = await askWhoAmI();
  return JSON.stringify(identity) !== before;
}

/** @param {SubmitEvent} event @param {(fields: FormData) => string} authorizationFrom */
async function signIn(event, authorizationFrom) {
  event.preventDefault();
  const headers = { Authorization: authorizationFrom(new FormData(/** @type {HTMLFormElement} */ (event.target))) };
  try {
    const response = await call("page-links", { method: "POST", headers });
    await useLink((await response.json()).code);
  } catch (error) {
    problem = wordsFor(error);
  }
  refreshNow();
}

/** @param {FormData} fields */
function asPassword(fields) {
  const pair = new TextEncoder().encode(`${String(fields.get("user")).trim()}:${fields.get("password")}`);
  return `Basic ${btoa(String.fromCharCode(...pair))}`;
}

/**
 * A header takes only plain text, and a token is nothing else.
 * @param {FormData} fields
 */
const asToken = (fields) => `Bearer ${encodeURIComponent(String(fields.get("token")).trim())}`;

async function signOut() {
  try {
    await call("session", { method: "DELETE" });
    localStorage.removeItem(keyInStorage);
    problem = "";
  } catch (error) {
    problem = `You may still be signed in. ${wordsFor(error)}`;
  }
  refreshNow();
  byId("view").focus();
}

export function signInForm() {
  /** @param {string} label @param {string} name @param {string} type @param {string} autocomplete */
  const field = (label, name, type, autocomplete) =>
    h("label", {}, label, h("input", { id: name, name, type, autocomplete, required: true, autocapitalize: "none" }));
  return h(
    "section",
    { id: "sign-in", class: "card" },
    h("h1", {}, "Sign in"),
    problem && trouble(problem),
    h(
      "p",
      {},
      "Run ",
      h("code", {}, "bes page"),
      " in a terminal, and open the link that it prints. Or use one of these.",
    ),
    h(
      "form",
      { id: "by-password", onsubmit: (event) => signIn(event, asPassword) },
      field("User name", "user", "text", "username"),
      field("Password", "password", "password", "current-password"),
      h("button", {}, "Sign in"),
    ),
    h(
      "form",
      { id: "by-token", onsubmit: (event) => signIn(event, asToken) },
      field("Token", "token", "password", "off"),
      h("button", { class: "quiet" }, "Sign in with the token"),
    ),
    note("A sign-in lasts for a day."),
  );
}

/** For one who is signed in: a link that was no good, or a failure to sign out. It is shown until it is dismissed. */
export function signInProblem() {
  function dismiss() {
    problem = "";
    refreshNow();
  }
  return (
    problem &&
    h(
      "div",
      { key: "sign-in-problem", class: "toolbar" },
      trouble(problem),
      h("button", { class: "quiet", onclick: dismiss }, "Dismiss"),
    )
  );
}

export function whoIsSignedIn() {
  if (!identity) return false;
  const { owner, role, session } = identity;
  const remarks = [role === "administrator" && role, session?.readOnly && "read-only"].filter(Boolean);
  // A certificate or a stored password is the browser's to forget.
  const leave = session
    ? h("button", { id: "sign-out", class: "quiet", onclick: signOut }, "Sign out")
    : " by this browser";
  return h(
    "span",
    { id: "who" },
    "Signed in as ",
    h("strong", { title: owner }, shortName(owner)),
    remarks.length > 0 && ` (${remarks.join(", ")})`,
    leave,
  );
}
