// Builds elements. A string only ever becomes a text node, so nothing from a description or a service can be markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), ...children);
}

/**
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => child || []));
  return parent;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(className: string, ...children: Child[]) => HTMLElement} */
export const span = (className, ...children) => element("span", { className }, ...children);

/** @type {(tone: string, text: string) => HTMLElement} */
export const badge = (tone, text) => span(`badge ${tone}`, text);

/** @type {(text: string, className: string, onclick: () => void) => HTMLButtonElement} */
export const button = (text, className, onclick) => element("button", { type: "button", className, onclick }, text);

/** @type {(text: string) => HTMLElement} */
export const notice = (text) => element("p", { className: "empty" }, text);

/** @type {(error: unknown) => string} */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Fills `parent` unless it already shows `data`. Drawing the same again would take away the focus and the selection.
 * @param {Element} parent
 * @param {unknown} data
 * @param {() => Child[]} draw
 */
export function update(parent, data, draw) {
  const text = JSON.stringify(data);
  if (drawnFrom.get(parent) !== text) fill(parent, ...draw());
  drawnFrom.set(parent, text);
}

/**
 * On a narrow screen each row becomes a list, in which a cell shows its `data-heading`.
 * @param {string[]} headings
 * @param {Child[][]} rows
 * @param {string} whenEmpty
 */
export function table(headings, rows, whenEmpty) {
  if (rows.length === 0) return notice(whenEmpty);
  const head = element("tr", {}, ...headings.map((heading) => element("th", { scope: "col" }, heading)));
  /** @type {(content: Child, column: number) => HTMLElement} */
  const cell = (content, column) => {
    const cell = element("td", {}, content);
    cell.dataset.heading = headings[column];
    return cell;
  };
  const body = rows.map((cells) => element("tr", {}, ...cells.map(cell)));
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...body));
}

/**
 * A titled box of code, with a button that copies it.
 * @param {Child[]} title
 * @param {string} text
 * @param {Child} [shown]
 */
export function listing(title, text, shown = text) {
  const code = element("pre", { tabIndex: 0 }, shown);
  const copy = button("Copy", "small", async () => {
    try {
      await navigator.clipboard.writeText(text);
      fill(copy, "Copied");
    } catch {
      // A page on plain HTTP has no clipboard, unless it is on loopback.
      getSelection()?.selectAllChildren(code);
      fill(copy, "Selected");
    }
  });
  Object.assign(copy, { ariaLive: "polite", onblur: () => fill(copy, "Copy") });
  return element("figure", { className: "card" }, element("figcaption", {}, ...title, copy), code);
}

/**
 * Runs `work`, and shows at the top of the page why it failed.
 * @param {() => Promise<unknown>} work
 */
export async function reporting(work) {
  const trouble = await work().then(() => "", messageOf);
  update(byId("trouble"), trouble, () => [trouble]);
}
