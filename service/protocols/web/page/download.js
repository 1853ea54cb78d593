// Downloads. The browser fetches each by itself, straight to its disk, and so cannot send the page's key. A ticket in the
// address stands in for that. It is good for one path and one minute, and only with the cookie.
import { home, post, wordsFor } from "./api.js";
import { h } from "./dom.js";
import { refreshNow } from "./navigation.js";
import { trouble } from "./parts.js";
import { identity } from "./sign_in.js";

/**
 * Why the last download did not start, if it did not.
 * @type {{route: string, problem: string} | undefined}
 */
let failure;

/** @param {string} route */
async function addressOf(route) {
  const address = `${home}api/v1/${route}`;
  // The browser sends a certificate or a stored password by itself.
  if (!identity?.session) return address;
  const { ticket } = await post("session/tickets", { path: `/api/v1/${route}` });
  return `${address}?ticket=${ticket}`;
}

/** @param {string} route @param {string} fileName */
async function download(route, fileName) {
  failure = undefined;
  try {
    const link = document.createElement("a");
    link.href = await addressOf(route);
    link.download = fileName;
    link.click();
  } catch (error) {
    failure = { route, problem: wordsFor(error) };
  }
  refreshNow();
}

/**
 * It is no link, since an address that was saved or opened in another tab would have no ticket.
 * @param {string} route @param {string} fileName @param {string} label
 */
export const downloadButton = (route, fileName, label) => [
  h("button", { class: "download", onclick: () => download(route, fileName) }, label),
  failure?.route === route && trouble(failure.problem),
];
