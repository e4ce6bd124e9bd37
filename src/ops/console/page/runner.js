// Makes a form's call, one at a time, and shows how it went.

import { badge, button, byId, element, fill, listing, messageOf, span } from "./dom.js";
import { bytes, latency } from "./format.js";
import { pretty } from "./json.js";
import * as server from "./server.js";

const IN_DOUBT = "A write may have been carried out: look under Calls before you repeat it.";

export class Runner {
  #start;
  #cancel = button("Cancel", "", () => this.#running?.abort());
  #status = element("span", { role: "status", className: "help" });
  /** @type {AbortController | null} */
  #running = null;

  /**
   * @param {string} verb
   * @param {string} placeholder
   */
  constructor(verb, placeholder) {
    this.#start = element("button", { className: "primary" }, verb);
    this.#cancel.hidden = true;
    this.controls = [this.#start, this.#cancel, this.#status];
    this.outcome = element("div", { className: "outcome" }, message(placeholder));
  }

  /**
   * @param {HTMLFormElement} form
   * @param {() => Promise<server.TestCall>} read It throws where the form holds no call.
   */
  attach(form, read) {
    form.onkeydown = (event) => {
      if (event.key !== "Enter" || event.repeat || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      form.requestSubmit();
    };
    form.onsubmit = async (event) => {
      event.preventDefault();
      if (this.#running) return;
      const running = new AbortController();
      this.#setRunning(running);
      const { status, shown } = await read().then(
        (call) => run(call, running.signal),
        (error) => ({ status: "Not sent", shown: [message(messageOf(error))] }),
      );
      this.#setRunning(null);
      fill(this.#status, status);
      fill(this.outcome, ...shown).scrollIntoView({ block: "nearest" });
    };
  }

  /** @param {AbortController | null} running */
  #setRunning(running) {
    this.#running = running;
    // A disabled or hidden button would lose the keyboard's focus.
    if (document.activeElement === this.#cancel) this.#start.focus();
    this.outcome.ariaBusy = this.#start.ariaDisabled = running && "true";
    this.#cancel.hidden = !running;
    fill(this.#status, running && "Running…");
  }
}

/** @param {string} text */
const message = (text) => element("p", { className: "empty waiting long" }, text);

/**
 * @param {server.TestCall} call
 * @param {AbortSignal} signal
 * @returns {Promise<{status: string, shown: HTMLElement[]}>}
 */
async function run(call, signal) {
  try {
    let ending = await server.call(call, null, signal);
    let declined = null;
    while (ending.ending === "question") {
      const approval = await ask(ending);
      declined = approval.accepted ? null : ending;
      ending = await server.call(call, approval, signal);
    }
    if (declined && ending.is_error) {
      // A script may have made writes before, which its error lists.
      const shown = declined.in_script ? exchange(ending, badge("", "declined")) : [message("You declined, so nothing was sent.")];
      return { status: "Declined", shown };
    }
    const [word, verdict] = ending.is_error ? ["Failed", badge("bad", "error")] : ["Done", badge("good", "ok")];
    return { status: `${word} in ${latency(ending.milliseconds)}`, shown: exchange(ending, verdict) };
  } catch (error) {
    if (signal.aborted) return { status: "Cancelled", shown: [message(`The call was cancelled. ${IN_DOUBT}`)] };
    if (error instanceof server.Refusal) return { status: "Refused", shown: [message(error.message)] };
    return { status: "No answer", shown: [message(`${messageOf(error)} ${IN_DOUBT}`)] };
  }
}

/**
 * Several tools may be running, and their questions take turns in the one dialog.
 * @type {Promise<unknown>}
 */
let lastQuestion = Promise.resolve();

/** @param {server.Question} question */
function ask({ question, state, in_script }) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("approval"));
  /** @type {Promise<server.Approval>} */
  const approval = lastQuestion.then(() => new Promise((resolve) => {
    fill(byId("question"), question);
    byId("approve-all").hidden = !in_script;
    dialog.returnValue = "decline";
    dialog.onclose = () => {
      const all = dialog.returnValue === "all";
      resolve({ state, all, accepted: all || dialog.returnValue === "approve" });
    };
    dialog.showModal();
  }));
  lastQuestion = approval;
  return approval;
}

/**
 * @param {server.Done} done
 * @param {HTMLElement} verdict
 */
function exchange(done, verdict) {
  const blocks = done.content.map((block, index) => {
    const title = index === 0 ? ["Reply", verdict] : ["Notes"];
    if (block.type !== "text") {
      const caption = element("figcaption", {}, ...title, span("help", block.media_type));
      return element("figure", { className: "card" }, caption, media(block, done.file_name ?? "download"));
    }
    return listing([...title, span("help", bytes(new Blob([block.text]).size))], block.text, pretty(block.text));
  });
  return [...done.requests.map((curl) => listing(["Request"], curl)), ...blocks];
}

/**
 * @param {Exclude<server.Block, {type: "text"}>} block
 * @param {string} name
 */
function media({ type, media_type, base64 }, name) {
  const src = `data:${media_type};base64,${base64}`;
  return element(
    "div",
    { className: "media" },
    type === "image" && element("img", { src, alt: "The picture that the service sent" }),
    type === "audio" && element("audio", { src, controls: true }),
    // Under its own type, a file could open as a page.
    element("a", { href: `data:application/octet-stream;base64,${base64}`, download: name }, `Save ${name}`),
  );
}
