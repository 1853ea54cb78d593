// Addresses, and moving between them. Back and Forward return to where the reader was: scroll positions and focus.
import { byId } from "./dom.js";

/**
 * `opened` has the ids of the lists that the reader had unfolded.
 * @typedef {{top: number, sideways: [string, number][], opened: string[], focusId?: string, focusHref?: string, focusIndex: number}} Place
 */

/** Names the current entry of the browser's history. */
let entry = 0;
/**
 * The place to take up once the view has its data.
 * @type {Place | undefined}
 */
let awaited;
/** @typedef {(change?: {needsData?: boolean}) => void} Show */
/** @type {Show} */
let arrive = () => {};

/**
 * Every link keeps the period that the reader chose for the charts.
 * @param {Record<string, string> | URLSearchParams} parameters
 */
export function address(parameters) {
  const query = new URLSearchParams(parameters);
  const period = new URLSearchParams(location.search).get("period");
  if (period && !query.has("period")) query.set("period", period);
  return String(query) ? `./?${query}` : "./";
}

/**
 * Makes no entry in the history, and asks for no data.
 * @param {string} target
 */
export const replaceAddress = (target) =>
  history.replaceState({ entry }, "", new URL(target, location.origin + location.pathname));

/**
 * The same address with some parameters changed. An empty value removes one.
 * @param {URLSearchParams} query @param {Record<string, string>} changes
 */
export function addressWith(query, changes) {
  const next = new URLSearchParams(query);
  for (const [name, value] of Object.entries(changes)) {
    next.delete(name);
    if (value) next.set(name, value);
  }
  return address(next);
}

/** @param {string | undefined} href */
const linksTo = (href) =>
  Array.from(document.querySelectorAll("a")).filter((link) => link.getAttribute("href") === href);

/** @returns {Place} */
function currentPlace() {
  const focused = document.activeElement;
  const focusHref = focused?.getAttribute("href") ?? undefined;
  const scrollers = Array.from(document.querySelectorAll(".scroll[id]"));
  return {
    top: scrollY,
    sideways: scrollers.map((one) => [one.id, one.scrollLeft]),
    opened: Array.from(document.querySelectorAll("details[open][id]"), (one) => one.id),
    focusId: focused?.id,
    focusHref,
    focusIndex: linksTo(focusHref).findIndex((link) => link === focused),
  };
}

/**
 * The tab's storage has them, since a reload or a pasted link starts the page anew.
 * @returns {[number, Place][]}
 */
const savedPlaces = () => JSON.parse(sessionStorage.getItem("besd-places") ?? "[]");

function savePlace() {
  const most = 100;
  // A view that has not come yet is still owed its old place.
  const place = awaited ?? currentPlace();
  const others = savedPlaces().filter(([saved]) => saved !== entry);
  sessionStorage.setItem("besd-places", JSON.stringify([...others.slice(-most), [entry, place]]));
}

/** The browser has moved to an entry, which is new if it has no state. */
function enterEntry() {
  entry = history.state?.entry ?? Math.random();
  history.replaceState({ entry }, "");
  awaited = new Map(savedPlaces()).get(entry);
}

/** Call it whenever a view has been drawn with its data. */
export function returnToPlace() {
  if (!awaited) return;
  const { top, sideways, opened, focusId, focusHref, focusIndex } = awaited;
  awaited = undefined;
  for (const id of opened) byId(id)?.toggleAttribute("open", true);
  const links = linksTo(focusHref);
  const focused = (focusId && byId(focusId)) || links[focusIndex] || links[0];
  focused?.closest("details")?.toggleAttribute("open", true);
  (focused ?? byId("view")).focus({ preventScroll: true });
  for (const [id, left] of sideways) byId(id)?.scrollTo({ left });
  scrollTo({ top });
}

/** What an address shows, apart from its choices of colour, order and the like. */
function subject() {
  const query = new URLSearchParams(location.search);
  return [query.get("view"), query.get("view") === "node" && query.get("name"), query.get("id")].join();
}

/**
 * What is still being typed makes no entry in the history, and asks for no data.
 * @param {string} target @param {{isTyping?: boolean}} options
 */
export function go(target, { isTyping = false } = {}) {
  const before = subject();
  const url = new URL(target, `${location.origin}${location.pathname}`);
  if (isTyping || url.search === location.search) {
    replaceAddress(target);
  } else {
    savePlace();
    entry = Math.random();
    history.pushState({ entry }, "", url);
  }
  awaited = undefined;
  const isElsewhere = subject() !== before;
  arrive({ needsData: !isTyping });
  if (!isElsewhere) return;
  scrollTo({ top: 0 });
  if (!byId("header").contains(document.activeElement)) byId("view").focus({ preventScroll: true });
}

/** @param {MouseEvent} event */
function followLink(event) {
  const target = event.target instanceof Element && event.target.closest("a")?.getAttribute("href");
  const isOurs = target && /^\.\/(\?|$)/.test(target);
  if (!isOurs || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(target);
}

/** @param {Show} show Shows the view that the address names. */
export function startNavigation(show) {
  arrive = show;
  history.scrollRestoration = "manual";
  enterEntry();
  document.addEventListener("click", followLink);
  addEventListener("popstate", () => {
    savePlace();
    enterEntry();
    show();
  });
  addEventListener("pagehide", savePlace);
  show();
}

/** Asks for the view's data at once, as after an action. */
export const refreshNow = () => arrive();

/** Draws the view again with the data that it has. */
export const redraw = () => arrive({ needsData: false });
