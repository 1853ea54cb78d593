// A view describes its elements with h(), and patch() changes only what differs from the page. An element that
// stays keeps its focus, scroll position and selected text. Text only ever becomes text nodes.

/**
 * A property is an attribute, a handler such as `onclick`, a `key` that tells the element from its siblings, or `draw`.
 * That is called with the element once it is in the page, and then alone looks after the element's children.
 * @typedef {Record<string, string | boolean | undefined | ((argument: any) => void)>} Properties
 * @typedef {{tag: string, properties: Properties, children: (Description | string)[]}} Description
 * @typedef {Description | string | boolean | undefined | Children} Child
 * @typedef {Array<Child>} Children
 */

/** @param {Child} child @returns {(Description | string)[]} */
function flattened(child) {
  if (Array.isArray(child)) return child.flatMap(flattened);
  return child && child !== true ? [child] : [];
}

/** @param {string} tag @param {Properties} properties @param {Child[]} children @returns {Description} */
export const h = (tag, properties, ...children) => ({ tag, properties, children: flattened(children) });

/**
 * What each element was last made from.
 * @type {WeakMap<Node, Description>}
 */
const described = new WeakMap();

/** @param {Description | string | undefined} description */
function keyOf(description) {
  if (typeof description !== "object") return "text";
  const { key, id } = description.properties;
  return `${description.tag} ${key ?? id ?? description.properties.class ?? ""}`;
}

/**
 * The start that has not changed is left alone, so a selection in growing output stays.
 * @param {Text} node @param {string} text
 */
function patchText(node, text) {
  const old = node.data;
  if (old === text) return;
  let same = 0;
  while (same < old.length && old[same] === text[same]) ++same;
  node.replaceData(same, old.length - same, text.slice(same));
}

/** @param {HTMLElement} element @param {string} name @param {Properties[string]} value */
function setProperty(element, name, value) {
  if (name === "key" || name === "draw") return;
  if (name.startsWith("on") || name === "value") {
    Object.assign(element, { [name]: value ?? "" });
  } else if (value === undefined || value === false) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true ? "" : String(value));
  }
}

/** @param {HTMLElement} element @param {Description} description @param {(() => void)[]} drawings */
function patchElement(element, description, drawings) {
  const before = described.get(element)?.properties ?? {};
  const now = description.properties;
  described.set(element, description);
  const draw = now.draw;
  if (typeof draw === "function") {
    drawings.push(() => draw(element));
  } else {
    patchChildren(element, description.children, drawings);
  }
  // After the children, since a list's value must be among its options. What is being typed stays until `value` changes.
  for (const name of Object.keys({ ...before, ...now })) {
    // Only its reader closes what has been opened.
    const isLeftOpen = name === "open" && !now[name];
    if (before[name] !== now[name] && !isLeftOpen) setProperty(element, name, now[name]);
  }
}

/** @param {Element} parent @param {(Description | string)[]} children @param {(() => void)[]} drawings */
function patchChildren(parent, children, drawings) {
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map();
  parent.childNodes.forEach((node) => {
    const key = node instanceof Text || described.has(node) ? keyOf(described.get(node)) : "foreign";
    if (!unused.has(key)) unused.set(key, []);
    unused.get(key)?.push(node);
  });
  const nodes = children.map((child) => {
    const kept = unused.get(keyOf(child))?.shift();
    if (kept) return kept;
    return typeof child === "string" ? new Text() : document.createElement(child.tag);
  });
  // Those that go are removed first, so that those that stay need not move.
  unused.forEach((left) => left.forEach((node) => node.remove()));
  let next = parent.firstChild;
  nodes.forEach((node, index) => {
    const child = children[index];
    if (typeof child === "string") {
      patchText(/** @type {Text} */ (node), child);
    } else {
      patchElement(/** @type {HTMLElement} */ (node), child, drawings);
    }
    if (node === next) {
      next = node.nextSibling;
    } else {
      parent.insertBefore(node, next);
    }
  });
}

/** @param {Element} parent @param {Child[]} children */
export function patch(parent, ...children) {
  /** @type {(() => void)[]} */
  const drawings = [];
  patchChildren(parent, flattened(children), drawings);
  for (const draw of drawings) draw();
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
