// Follows a job's output or errors. Only the end of a long stream is fetched.
import { call, Refusal } from "./api.js";
import { h, patch } from "./dom.js";
import { downloadButton } from "./download.js";
import { bytes } from "./format.js";
import { card, ifKnown, note } from "./parts.js";

/**
 * `data` is the end of a stream that had `size` bytes.
 * @typedef {{data: Uint8Array, size: number}} Tail
 */

const tailBytes = 128 << 10;
const empty = { data: new Uint8Array(), size: 0 };

/** @param {Response} response */
function sizeOf(response) {
  const range = response.headers.get("Content-Range");
  return Number(range ? range.split("/")[1] : response.headers.get("Content-Length"));
}

/**
 * A job may have rewritten any part of its log, so all that is shown is fetched again.
 * @param {string} route @param {Tail} known @returns {Promise<Tail>}
 */
export async function readTail(route, known = empty) {
  /** @param {string} [range] */
  const fetchRange = (range) => call(route, { headers: range ? { Range: `bytes=${range}` } : {} });
  const start = known.size - known.data.length;
  let response;
  try {
    response = await fetchRange(start > 0 ? `${start}-` : undefined);
  } catch (error) {
    const isPastTheEnd = error instanceof Refusal && error.status === 416;
    if (isPastTheEnd) return readTail(route);
    throw error;
  }
  const hasShrunk = start > 0 && sizeOf(response) < known.size;
  // Up to twice the tail is shown, so that the start of the text, and with it a selection, seldom moves.
  if (hasShrunk || Number(response.headers.get("Content-Length")) > 2 * tailBytes) {
    await response.body?.cancel();
    response = await fetchRange(`-${tailBytes}`);
  }
  return { data: new Uint8Array(await response.arrayBuffer()), size: sizeOf(response) };
}

/**
 * As a terminal would leave it: without colour codes, and with only the last state of a progress bar.
 * @param {Uint8Array} data
 */
function readable(data) {
  const text = new TextDecoder().decode(data).replace(/\x1b\[[\d;?]*[A-Za-z]/g, "");
  return text
    .split("\n")
    .map((line) => line.split("\r").filter(Boolean).pop() ?? "")
    .join("\n");
}

/**
 * @param {string} name @param {string} title @param {string} route
 * @param {import("./api.js").Part<Tail>} stream @param {boolean} hasEnded
 */
export function outputCard(name, title, route, stream, hasEnded) {
  return card(
    name,
    title,
    ifKnown(stream, ({ data, size }) => {
      if (size === 0) return note(hasEnded ? "The job wrote nothing here." : "The job has written nothing here yet.");
      /**
       * It stays at the end, unless its reader has scrolled up or is selecting.
       * @param {HTMLElement} box
       */
      function draw(box) {
        const selection = getSelection();
        const isSelecting = selection && !selection.isCollapsed && box.contains(selection.anchorNode);
        const follows = box.scrollHeight - box.scrollTop - box.clientHeight < 8 && !isSelecting;
        patch(box, readable(data));
        if (follows) box.scrollTop = box.scrollHeight;
      }
      const download = downloadButton(route, `${route.split("/")[1]}.${name}.txt`, `Download all ${bytes(size)}`);
      return [
        h("pre", { id: `${name}-text`, class: "scroll", tabindex: "0", role: "region", "aria-label": title, draw }),
        note(data.length < size && `This is the last ${bytes(data.length)}. `, download),
      ];
    }),
  );
}
