// The editors of single values.

import { button, element } from "./dom.js";
import { isJson, parse, typeOf } from "./json.js";

/**
 * @typedef {import("./server.js").Schema} Schema
 *
 * @typedef {object} Editor
 * @property {HTMLElement} node
 * @property {() => Promise<unknown>} value Gives undefined where it is left blank, and throws where it cannot be read.
 *
 * @typedef {object} Place Where an editor stands in the form.
 * @property {string} label Its path among the arguments.
 * @property {Schema} schema
 * @property {string[]} sensitive The tool's names whose values are secret.
 * @property {boolean} [isSecret]
 * @property {boolean} [isRequired]
 */

/** @type {(value: unknown) => string} */
const shown = (value) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

/** @param {Place} place */
function attributes({ label, schema, isRequired }) {
  const placeholder = shown(schema.default ?? schema.examples?.[0]);
  const described = { ariaLabel: label, ariaDescription: schema.description ?? null, ariaRequired: `${isRequired ?? false}` };
  return { ...described, placeholder, spellcheck: false, autocapitalize: "off", autocomplete: /** @type {const} */ ("off") };
}

/**
 * It looks like a field of one line, and Enter sends it as such. Unlike one, it keeps the lines of what is pasted.
 * @param {Place} place
 * @param {unknown} initial
 */
function textArea(place, initial) {
  const area = element("textarea", { ...attributes(place), className: "text", rows: 1, value: shown(initial) });
  area.onkeydown = (event) => {
    const isPlain = !(event.shiftKey || event.ctrlKey || event.metaKey || event.isComposing || event.repeat);
    if (event.key !== "Enter" || !isPlain || area.value.includes("\n")) return;
    event.preventDefault();
    area.form?.requestSubmit();
  };
  return area;
}

/** @type {(place: Place, initial: unknown) => Editor} */
export function text(place, initial) {
  if (place.isSecret) return secret(place, initial);
  const area = textArea(place, initial);
  return { node: area, value: async () => area.value || undefined };
}

/** @type {(place: Place, initial: unknown) => Editor} */
function secret(place, initial) {
  const hidden = element("input", { ...attributes(place), type: "password", autocomplete: "new-password", value: shown(initial) });
  const visible = Object.assign(textArea(place, initial), { hidden: true });
  const toggle = button("Show", "plain", () => reveal(Boolean(visible.hidden)));
  /** @param {boolean} isVisible */
  const reveal = (isVisible) => {
    [hidden.hidden, visible.hidden, toggle.textContent] = [isVisible, !isVisible, isVisible ? "Hide" : "Show"];
    hidden.value = visible.value;
  };
  hidden.oninput = () => (visible.value = hidden.value);
  // A password field drops line breaks, which a private key needs.
  hidden.onpaste = (event) => {
    const pasted = event.clipboardData?.getData("text") ?? "";
    if (!pasted.trim().includes("\n")) return;
    event.preventDefault();
    hidden.value = visible.value = pasted;
  };
  return { node: element("div", { className: "row" }, hidden, visible, toggle), value: async () => visible.value || undefined };
}

/**
 * What is no number is sent as text, so that the error is the one that a model would get.
 * @type {(place: Place, initial: unknown) => Editor}
 */
export function number(place, initial) {
  const input = element("input", { ...attributes(place), type: place.isSecret ? "password" : "text", value: shown(initial) });
  const value = async () => {
    const parsed = isJson(input.value) ? parse(input.value) : undefined;
    return typeOf(parsed) === "number" ? parsed : input.value.trim() || undefined;
  };
  return { node: input, value };
}

/** @type {(place: Place, initial: unknown, choices: unknown[]) => Editor} */
export function choice(place, initial, choices) {
  const { ariaLabel, ariaDescription, ariaRequired } = attributes(place);
  const options = choices.map((value) => element("option", { value: JSON.stringify(value) }, shown(value)));
  const select = element("select", { ariaLabel, ariaDescription, ariaRequired }, element("option", { value: "" }, "(not given)"), ...options);
  select.value = JSON.stringify(initial) ?? "";
  return { node: select, value: async () => (select.value ? parse(select.value) : undefined) };
}

/**
 * The file behind each value that was read from one, so that a form which is made anew keeps it.
 * @type {WeakMap<object, File>}
 */
const files = new WeakMap();

/** @param {unknown} value */
export const isFile = (value) => files.has(Object(value));

/** @type {(place: Place, initial: unknown) => Editor} */
export function file(place, initial) {
  const input = element("input", { type: "file", ariaLabel: place.label });
  const [earlier, transfer] = [files.get(Object(initial)), new DataTransfer()];
  if (earlier) transfer.items.add(earlier);
  input.files = transfer.files;
  const value = async () => {
    const chosen = input.files?.[0];
    if (!chosen) return undefined;
    const binary = Array.from(new Uint8Array(await chosen.arrayBuffer()), (byte) => String.fromCharCode(byte));
    const value = { filename: chosen.name, ...(chosen.type && { content_type: chosen.type }), base64: btoa(binary.join("")) };
    files.set(value, chosen);
    return value;
  };
  return { node: input, value };
}

/** @type {(place: Place, initial: unknown) => Editor} */
export function json(place, initial) {
  const area = element("textarea", { ...attributes(place), className: "json", value: JSON.stringify(initial, null, 2) ?? "" });
  const value = async () => {
    if (area.value.trim() === "") return undefined;
    if (!isJson(area.value)) throw new Error(`${place.label} is not valid JSON. Text needs double quotes.`);
    return parse(area.value);
  };
  return { node: area, value };
}

/** @type {(value: unknown) => Editor} */
export function constant(value) {
  return { node: element("div", { className: "constant literal" }, JSON.stringify(value)), value: async () => value };
}
