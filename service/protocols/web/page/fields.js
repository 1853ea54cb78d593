// The fields of a form whose values stand in the address. A time stands there in full, so that it means the same to everyone.
import { Refusal } from "./api.js";
import { readDate } from "./dates.js";
import { h } from "./dom.js";

/** @param {Date} time */
const inFull = (time) => time.toISOString().replace(/\.\d+Z$/, "Z");

/**
 * Throws a Refusal that begins with the field's label.
 * @param {URLSearchParams} query @param {string} name @param {string} label
 */
export function timeIn(query, name, label) {
  const typed = query.get(name)?.trim();
  try {
    return typed ? readDate(typed) : undefined;
  } catch (error) {
    throw new Refusal(`${label}: “${typed}” ${/** @type {Error} */ (error).message}`);
  }
}

/**
 * What is no time stays as it was typed, and is refused when the view loads.
 * @param {URLSearchParams} query @param {string[]} names
 */
export function withTimesInFull(query, names) {
  const settled = new URLSearchParams(query);
  for (const name of names.filter((one) => query.get(one)?.trim())) {
    try {
      settled.set(name, inFull(readDate(query.get(name) ?? "")));
    } catch {
      continue;
    }
  }
  return settled;
}

/**
 * A time of the address, as one would type it in the reader's zone.
 * @param {string | null} value
 */
export function timeAsTyped(value) {
  const time = new Date(value ?? "");
  if (Number.isNaN(time.getTime()) || inFull(time) !== value) return value ?? "";
  const local = inFull(new Date(time.getTime() - 60000 * time.getTimezoneOffset()));
  return local.replace("T", " ").replace(/(:00)?Z$/, "");
}

/**
 * Only the fields that the reader has changed, so that the others stay exactly as the address has them.
 * @param {HTMLFormElement} form @param {(name: string) => string} shownIn
 */
export function changesIn(form, shownIn) {
  /** @type {Record<string, string>} */
  const changes = {};
  new FormData(form).forEach((value, name) => {
    const text = String(value).trim();
    if (text !== shownIn(name)) changes[name] = text;
  });
  return changes;
}

/** @param {{target: HTMLInputElement}} event */
export const submitAtOnce = (event) => event.target.form?.requestSubmit();

/**
 * A value that the list lacks is added to it, so that the list never shows another choice than the address has.
 * @param {string} label @param {import("./dom.js").Properties} properties @param {Record<string, string>} options
 */
export function choiceField(label, properties, options) {
  const chosen = String(properties.value);
  const all = Object.entries({ ...options, [chosen]: options[chosen] ?? chosen });
  const list = all.map(([value, text]) => h("option", { key: value, value }, text));
  return h("label", { class: properties.name }, label, h("select", { ...properties, onchange: submitAtOnce }, list));
}

/** @param {string} label @param {import("./dom.js").Properties} properties */
export const textField = (label, properties) =>
  h("label", { class: properties.name }, label, h("input", { type: "text", ...properties }));
