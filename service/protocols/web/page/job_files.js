// A job's files, a page at a time.
import { fileRoute } from "./api.js";
import { h } from "./dom.js";
import { downloadButton } from "./download.js";
import { bytes, count, counted } from "./format.js";
import { addressWith, go } from "./navigation.js";
import { note, plainTable } from "./parts.js";

/** @typedef {import("./types.js").JobFile} JobFile */

const pageSize = 500;
const byName = new Intl.Collator("en", { numeric: true }).compare;

/**
 * What the job made comes before its inputs, and "step-9" before "step-10".
 * @param {JobFile[]} entries
 */
export function inListOrder(entries) {
  const files = entries.filter((entry) => entry.kind !== "folder");
  return files.sort(
    (a, b) => Number(a.unchangedInput ?? false) - Number(b.unchangedInput ?? false) || byName(a.name, b.name),
  );
}

/** @param {number} id @param {JobFile} file */
function fileRow(id, { name, kind, size, target, unchangedInput }) {
  if (kind !== "file") return [name, "", target ? `a link to ${target}` : "not a plain file"];
  const lastName = name.slice(name.lastIndexOf("/") + 1);
  return [downloadButton(fileRoute(id, name), lastName, name), bytes(size), unchangedInput && "an unchanged input"];
}

/** @param {URLSearchParams} query @param {number} first @param {number} total */
function fileFinder(query, first, total) {
  const oninput = (/** @type {{target: HTMLInputElement}} */ event) =>
    go(addressWith(query, { file: event.target.value, skip: "" }), { isTyping: true });
  /** @param {string} id @param {string} label @param {number} skip */
  const link = (id, label, skip) => h("a", { id, href: addressWith(query, { skip: String(skip) }) }, label);
  const last = Math.min(total, first + pageSize);
  return h(
    "div",
    { class: "toolbar" },
    h("input", {
      id: "find-file",
      type: "search",
      placeholder: "Find a file",
      "aria-label": "Find a file",
      value: query.get("file") ?? "",
      oninput,
    }),
    h(
      "span",
      { id: "file-count" },
      total > pageSize && `${count(first + 1)}–${count(last)} of `,
      counted(total, "file"),
    ),
    first > 0 && link("earlier-files", "Earlier files", Math.max(0, first - pageSize)),
    last < total && link("later-files", "Later files", last),
  );
}

/** @param {URLSearchParams} query @param {import("./types.js").Job} job @param {string | undefined} directory @param {JobFile[]} files */
export function fileList(query, job, directory, files) {
  const elsewhere =
    directory?.startsWith("/") &&
    note("The job works in ", h("code", {}, directory), ", and the files that it makes are there.");
  if (files.length === 0) return elsewhere || note("The job's folder has no files.");
  const wanted = (query.get("file") ?? "").trim().toLowerCase();
  const found = files.filter(({ name }) => name.toLowerCase().includes(wanted));
  const skip = parseInt(query.get("skip") ?? "");
  const first = skip > 0 && skip < found.length ? skip : 0;
  const rows = found.slice(first, first + pageSize).map((file) => fileRow(job.id, file));
  const isLong = files.length > 20;
  return [
    elsewhere,
    (isLong || wanted) && fileFinder(query, first, found.length),
    plainTable("file-list", ["Name", "Size", ""], rows),
    isLong && note(`“bes get ${job.id}” fetches them all.`),
    !job.ended && note("A download breaks off if the job changes that file meanwhile."),
  ];
}
