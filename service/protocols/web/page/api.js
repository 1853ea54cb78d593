// Calls to the JSON API.

/** The service answered, and said no. */
export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status = 400) {
    super(message);
    this.status = status;
  }
}

/** The page's own path. It is "/", unless a proxy serves besd under a prefix. */
export const home = new URL(".", location.href).pathname;

// Only this origin can read the key, while other ports of the host are sent the cookie too. Without the key, a cookie is no login.
export const keyInStorage = `besd-page-key${home.slice(0, -1)}`;

/** @param {Response} response @returns {Promise<string>} */
async function refusalIn(response) {
  if (response.headers.get("Content-Type")?.startsWith("application/json")) return (await response.json()).error;
  const cause = response.status === 413 ? "as too large" : `with the status ${response.status}`;
  return `A proxy in front of besd refused this ${cause}. Ask the operator to look at its settings.`;
}

/**
 * Gives the answer if it is a success. Its body must have been read within the time limit too. A file may take any time.
 * @param {string} route @param {{method?: string, body?: object, file?: Blob, headers?: Record<string, string>}} request
 */
export async function call(route, { method = "GET", body, file, headers } = {}) {
  const stop = new AbortController();
  if (!file) setTimeout(() => stop.abort(), 30000);
  const response = await fetch(`${location.origin}${home}api/v1/${route}`, {
    method,
    body: file ?? (body && JSON.stringify(body)),
    headers: {
      "Besd-Page-Key": localStorage.getItem(keyInStorage) ?? "none",
      "Content-Type": file ? "application/octet-stream" : "application/json",
      ...headers,
    },
    // Through the cache, this would wait behind the same request from a page that was left while it refreshed.
    cache: "no-store",
    signal: stop.signal,
  });
  // A proxy gives these, with a page of its own, while the service is away.
  if (response.status === 502 || response.status === 504) throw new Error(response.statusText);
  if (!response.ok) throw new Refusal(await refusalIn(response), response.status);
  return response;
}

/** @param {string} route @param {Record<string, string> | URLSearchParams} [parameters] @returns {Promise<any>} */
export async function ask(route, parameters) {
  const response = await call(parameters ? `${route}?${new URLSearchParams(parameters)}` : route);
  return response.json();
}

/** @param {string} route @param {object} body @param {Record<string, string>} [headers] @returns {Promise<any>} */
export async function post(route, body = {}, headers) {
  const response = await call(route, { method: "POST", body, headers });
  return response.json();
}

/** With one of these as its Idempotency-Key, a second try after a lost answer makes no second job. */
export const newSubmitKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** @param {number} id @param {string} name */
export const fileRoute = (id, name) => `activities/${id}/files/${name.split("/").map(encodeURIComponent).join("/")}`;

/**
 * A part of a view that may be missing while the rest is shown.
 * @template Value
 * @typedef {{value?: Value, problem?: string, status?: number, askedAt: number}} Part
 */

/**
 * An outage or an ended sign-in still fails the whole view.
 * @template Value @param {Promise<Value>} answer @returns {Promise<Part<Value>>}
 */
export async function asPart(answer) {
  const askedAt = performance.now();
  try {
    return { value: await answer, askedAt };
  } catch (error) {
    if (!(error instanceof Refusal) || error.status === 401) throw error;
    return { problem: error.message, status: error.status, askedAt };
  }
}

/**
 * For what changes slowly. A refusal is kept too, unless it may pass.
 * @template Value @param {Part<Value> | undefined} earlier @param {number} seconds @param {() => Promise<Value>} load
 */
export async function keptFor(earlier, seconds, load) {
  const isTransient = (earlier?.status ?? 0) >= 429;
  if (earlier && !isTransient && performance.now() - earlier.askedAt < 1000 * seconds) return earlier;
  return asPart(load());
}

/** @param {unknown} error */
export const wordsFor = (error) => (error instanceof Refusal ? error.message : "The service is not answering.");
