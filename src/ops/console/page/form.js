// A tool's input schema as a form. Nothing is validated here, so a wrong argument shows the error that a model would get.

import { button, element, fill, span } from "./dom.js";
import { counted } from "./format.js";
import * as inputs from "./inputs.js";
import { typeOf } from "./json.js";

/**
 * @typedef {import("./server.js").Schema} Schema
 * @typedef {import("./inputs.js").Editor} Editor
 * @typedef {import("./inputs.js").Place} Place
 *
 * @typedef {object} Mode One way to give a value.
 * @property {string} name
 * @property {(value: unknown) => boolean} holds Whether its editor gives this value back unchanged.
 * @property {(initial: unknown) => Editor} edit
 */

const ANY_TYPE = ["string", "number", "boolean", "array", "object"];
/** @type {Record<string, unknown>} */
const EMPTY = { string: "", array: [], object: {} };

/** @type {(tool: import("./server.js").Tool, initial: unknown) => Editor} */
export function argumentsEditor({ input_schema, sensitive }, initial) {
  return object({ label: "", schema: { ...input_schema, additionalProperties: false }, sensitive }, initial);
}

/** @type {(one: unknown, other: unknown) => boolean} */
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/**
 * One schema for each type that a value may have.
 * @param {Schema} schema
 * @returns {(Schema & {type: string})[]}
 */
function branches({ anyOf, ...schema }) {
  if (anyOf) {
    return anyOf.flatMap((branch) => branches({ ...schema, ...branch, properties: { ...schema.properties, ...branch.properties } }));
  }
  const implied = schema.enum?.map(typeOf) ?? (Object.keys(schema.properties ?? {}).length > 0 ? ["object"] : ANY_TYPE);
  return [...new Set([schema.type ?? implied].flat())].filter((type) => type !== "null").map((type) => ({ ...schema, type }));
}

/** @type {(place: Place, type: string) => Mode[]} */
function modesOfType(place, type) {
  const { schema } = place;
  const choices = schema.enum ?? (type === "boolean" ? [true, false] : null);
  if (choices) {
    const holds = (/** @type {unknown} */ value) => choices.some((choice) => same(choice, value));
    return [{ name: type, holds, edit: (initial) => inputs.choice(place, initial, choices) }];
  }
  const editor = { string: inputs.text, array: list, object: nestedObject }[type] ?? inputs.number;
  /** @type {Mode} */
  const mode = {
    name: type,
    // A blank editor gives no value, so the empty ones have a mode of their own.
    holds: (value) => typeOf(value) === (type === "integer" ? "number" : type) && !same(value, EMPTY[type]),
    edit: (initial) => editor(place, initial),
  };
  const takesFile = schema.properties?.base64 && schema.properties.filename;
  return takesFile ? [{ name: "file", holds: inputs.isFile, edit: (initial) => inputs.file(place, initial) }, mode] : [mode];
}

/** @type {(place: Place) => Mode[]} */
function modesOf(place) {
  const all = branches(place.schema);
  /** @type {(name: string, value: unknown) => Mode} */
  const constant = (name, value) => ({ name, holds: (other) => same(other, value), edit: () => inputs.constant(value) });
  const empty = EMPTY[all[0]?.type ?? ""];
  return [
    ...all.flatMap((schema) => modesOfType({ ...place, schema }, schema.type)),
    ...(empty === undefined ? [] : [constant("empty", empty)]),
    constant("null", null),
    { name: "JSON", holds: () => true, edit: (initial) => inputs.json(place, initial) },
  ];
}

/**
 * An editor, and the menu that switches between its modes.
 * @type {(place: Place, initial: unknown) => Editor & {menu: HTMLSelectElement}}
 */
function switchable(place, initial) {
  const modes = modesOf(place);
  const options = modes.map(({ name }, index) => {
    const earlier = modes.slice(0, index).filter((mode) => mode.name === name).length;
    return element("option", {}, earlier > 0 ? `${name} ${earlier + 1}` : name);
  });
  const menu = element("select", { className: "type", ariaLabel: `Type of ${place.label}` }, ...options);
  menu.selectedIndex = initial === undefined ? 0 : modes.findIndex((mode) => mode.holds(initial));

  /** @type {Map<number, Editor>} */
  const editors = new Map();
  const node = element("div", { className: "value" });
  /** A value moves to the next mode where that can hold it. Otherwise the mode is as it was left. */
  const open = (/** @type {unknown} */ value) => {
    const mode = /** @type {Mode} */ (modes[menu.selectedIndex]);
    const moves = value !== undefined && mode.holds(value);
    const editor = moves ? mode.edit(value) : (editors.get(menu.selectedIndex) ?? mode.edit(undefined));
    editors.set(menu.selectedIndex, editor);
    fill(node, editor.node);
    return editor;
  };
  let editor = open(initial);
  menu.onchange = async () => (editor = open(await editor.value().catch(() => undefined)));
  return { node, menu, value: () => editor.value() };
}

/**
 * A row has little room, so it shows its menu only where there is a type to choose.
 * @type {typeof switchable}
 */
function rowEditor(place, initial) {
  const editor = switchable(place, initial);
  editor.menu.hidden = branches(place.schema).length === 1 && editor.menu.selectedIndex === 0 && editor.menu.value !== "file";
  return editor;
}

/** @type {(node: Element) => HTMLElement | null} */
const firstControl = (node) => node.querySelector("summary, input, textarea, select, button");

/**
 * Rows that the user adds and removes.
 * @template {{parts: HTMLElement[]}} Row
 * @param {string} noun
 * @param {string} label
 * @param {(initial: any) => Row} make
 */
function rowsOf(noun, label, make) {
  /** @type {Map<Element, Row>} */
  const rows = new Map();
  const box = element("div", { className: "rows" });
  /** @type {(initial?: unknown, after?: Element) => HTMLElement} */
  const add = (initial, after) => {
    const row = make(initial);
    const remove = button("✕", "plain", () => {
      node.remove();
      more.focus();
    });
    const node = element("div", { className: "row" }, ...row.parts, Object.assign(remove, { ariaLabel: `Remove from ${label}` }));
    rows.set(node, row);
    return box.insertBefore(node, after?.nextSibling ?? null);
  };
  const more = button(`Add ${noun}`, "plain", () => firstControl(add())?.focus());
  more.ariaLabel = `Add ${noun} to ${label}`;
  return { box, more, add, all: () => [...box.children].flatMap((node) => rows.get(node) ?? []) };
}

/** @type {(place: Place, initial: unknown) => Editor} */
function list(place, initial) {
  const item = { ...place, label: `${place.label} item`, schema: place.schema.items ?? {}, isRequired: undefined };
  const rows = rowsOf("an item", place.label, (value) => {
    const editor = rowEditor(item, value);
    return { parts: [editor.node, editor.menu], value: editor.value };
  });
  const isNested = ["array", "object"].includes(branches(item.schema)[0]?.type ?? "");
  for (const value of Array.isArray(initial) ? initial : isNested ? [] : [undefined]) rows.add(value);

  /** The row of this very list whose own text field an event comes from. */
  const rowOf = (/** @type {Event} */ { target }) =>
    [...rows.box.children].find((row) => row.querySelector(":scope > .value > :is(.text, [type=text])") === target);
  // Each line is an item, be it typed or pasted.
  rows.box.addEventListener("keydown", (event) => {
    const row = event.key === "Enter" && !(event.ctrlKey || event.metaKey || event.isComposing) && rowOf(event);
    if (!row) return;
    event.preventDefault();
    event.stopPropagation();
    firstControl(rows.add(undefined, row))?.focus();
  }, { capture: true });
  rows.box.addEventListener("beforeinput", (event) => {
    const [row, [first = "", ...rest]] = [rowOf(event), event.data?.split(/\r?\n/) ?? []];
    if (!row || rest.length === 0) return;
    event.preventDefault();
    /** @type {HTMLTextAreaElement} */ (event.target).setRangeText(first);
    for (const line of rest.filter(Boolean).reverse()) rows.add(line, row);
  });

  const value = async () => {
    const items = (await Promise.all(rows.all().map((row) => row.value()))).filter((item) => item !== undefined);
    return items.length > 0 ? items : undefined;
  };
  return { node: element("div", { className: "group" }, rows.box, rows.more), value };
}

/**
 * An optional object starts folded, since a schema may have hundreds of fields within.
 * @type {(place: Place, initial: unknown) => Editor}
 */
function nestedObject(place, initial) {
  const { node, value } = object(place, initial);
  const count = Object.keys(place.schema.properties ?? {}).length;
  if (count === 0) return { node, value };
  node.classList.add("nested");
  const open = initial !== undefined || place.isRequired !== false;
  return { node: element("details", { open }, element("summary", {}, counted(count, "field")), node), value };
}

/** @type {(place: Place, initial: unknown) => Editor} */
function object({ label, schema, sensitive, isSecret: inSecret }, initial) {
  const given = new Map(Object.entries(initial ?? {}));
  const known = new Map(Object.entries(schema.properties ?? {}));
  const fields = [...known].map(([name, property]) => {
    const [isRequired, isSecret] = [schema.required?.includes(name) ?? false, inSecret || sensitive.includes(name)];
    const place = { label: label ? `${label}.${name}` : name, schema: property, sensitive, isRequired, isSecret };
    return field(name, place, given.get(name));
  });
  fields.sort((one, other) => Number(other.isRequired) - Number(one.isRequired));

  // Fields that the schema does not name: those of a map, or those that a reload has taken from it.
  const others = typeof schema.additionalProperties === "object" ? schema.additionalProperties : {};
  const owner = label || "the arguments";
  const rows = rowsOf("a field", owner, ([name, value] = [""]) => {
    const key = element("input", { className: "key", ariaLabel: `Name in ${owner}`, placeholder: "name", value: name });
    const editor = rowEditor({ label: `Value in ${owner}`, schema: others, sensitive, isSecret: inSecret }, value);
    return { parts: [key, editor.node, editor.menu], name: () => key.value, value: editor.value };
  });
  for (const entry of given) if (!known.has(entry[0])) rows.add(entry);
  const isOpen = Boolean(schema.additionalProperties ?? known.size === 0);

  const value = async () => {
    const members = new Map();
    for (const member of [...fields, ...rows.all()]) {
      const [name, value] = [member.name(), await member.value()];
      if (value === undefined) continue;
      if (name === "") throw new Error(`A field of ${owner} has no name.`);
      if (members.has(name)) throw new Error(`${name} is given twice in ${owner}.`);
      members.set(name, value);
    }
    return members.size > 0 ? Object.fromEntries(members) : undefined;
  };
  const named = element("div", { className: "fields" }, ...fields.map(({ node }) => node));
  return { node: element("div", { className: "group" }, named, rows.box, isOpen && rows.more), value };
}

/**
 * @param {string} name
 * @param {Place} place
 * @param {unknown} initial
 */
function field(name, place, initial) {
  const editor = switchable(place, initial);
  const label = element("label", {}, element("code", {}, name), place.isRequired && span("required", " required"));
  label.onclick = () => firstControl(editor.node)?.focus();
  const help = element("p", { className: "help" }, place.schema.description);
  const node = element("div", { className: "field" }, label, editor.node, editor.menu, help);
  return { node, name: () => name, value: editor.value, isRequired: place.isRequired };
}
