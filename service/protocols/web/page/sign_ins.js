// The view of the browsers that are signed in.
import { ask, call } from "./api.js";
import { askFirst } from "./dialog.js";
import { h } from "./dom.js";
import { date, shortName } from "./format.js";
import { card, note, plainTable, trouble } from "./parts.js";
import { identity, mayAct } from "./sign_in.js";

/** @typedef {{id: string, name?: string, owner: string, created: string, expires: string, readOnly: boolean}} SignIn */

/** @param {SignIn} signIn */
function signInRow({ id, name, owner, created, expires, readOnly }) {
  const isThis = id === identity?.session?.id;
  const onclick = () =>
    askFirst({
      title: `Revoke the sign-in of ${shortName(owner)} on ${date(created)}?`,
      content: h("p", {}, `${isThis ? "This" : "That"} browser is signed out at once.`),
      yes: "Yes, revoke it",
      act: async () => void (await call(`sign-ins/${id}`, { method: "DELETE" })),
    });
  return [
    h("span", { title: owner }, shortName(owner), readOnly && " (read-only)"),
    [name, isThis && h("strong", {}, " this browser")],
    date(created),
    date(expires),
    mayAct() && h("button", { id: `revoke-${id}`, class: "quiet", onclick }, "Revoke"),
  ];
}

/** @type {import("./types.js").View<import("./types.js").ServiceState & {signIns: SignIn[]}>} */
export const signInsView = {
  tab: "",
  source: () => "sign-ins",
  title: () => "Sign-ins",
  load: () => ask("sign-ins"),

  render(_query, data, problem) {
    if (!data) return problem && trouble(problem);
    const rows = data.signIns.map(signInRow).reverse();
    const table = plainTable("sign-in-list", ["Who", "Where", "Since", "Until", ""], rows);
    return [
      h("h1", { class: "unseen" }, "Sign-ins"),
      card("sign-ins", "Browsers that are signed in", rows.length > 0 ? table : note("There are none.")),
    ];
  },
};
