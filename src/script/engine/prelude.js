// A script's vocabulary, and the driver that the engine's loop calls. It guards nothing: the server checks each message.

/** @typedef {{request: object, error: Error, resolve: (value: any) => void, reject: (error: Error) => void}} Call */

(function (
  /** @type {(line: string) => void} Sends a line to the server. */ write,
  /** @type {() => never} Ends the process. */ outOfMemory,
  /** @type {number} How many calls may be under way. */ maxCalls,
) {
  /** @type {Map<number, Call>} */
  const underWay = new Map();
  /** @type {Call[]} */
  const queued = [];
  /** @type {{at: number, resolve: () => void}[]} The soonest is last. */
  const timers = [];
  /** @type {Map<Promise<any>, any>} Rejections that nothing has handled yet. */
  const unhandled = new Map();
  /** @type {number[]} The calls whose end the server wants acknowledged. */
  const unacknowledged = [];
  /** @type {object | undefined} The last message, once the script's function has returned. */
  let returned;
  let hasEnded = false;
  let nextId = 0;

  /** @param {object} message */
  function send(message) {
    if (!hasEnded) write(JSON.stringify(message));
  }

  /** @param {object} message */
  function end(message) {
    send(message);
    hasEnded = true;
  }

  /**
   * JSON that loses nothing in silence.
   * @param {any} value
   * @param {boolean} isSent Whether it goes to a service, which must not get null for NaN.
   * @returns {string | undefined}
   */
  function toJson(value, isSent) {
    return JSON.stringify(value, (key, part) => {
      if (typeof part === "bigint") return JSON.rawJSON(String(part));
      if (typeof part === "string") return isSent ? part : part.toWellFormed();
      if (typeof part === "number" && isSent && !Number.isFinite(part)) throw new TypeError(`\`${key}\` is ${part}`);
      if (typeof part !== "object" || part === null) return part;
      if (part instanceof Promise) throw new TypeError(`\`${key}\` is a promise: await it, or use Promise.all`);
      if (part[Symbol.asyncIterator]) throw new TypeError("pages() is read with `for await` or Array.fromAsync");
      if (part instanceof Map) return Object.fromEntries(part);
      if (part instanceof Set) return [...part];
      return part instanceof Error ? { ...part, message: part.message } : part;
    });
  }

  /** @type {(key: string, value: any, context: {source?: string}) => any} */
  const reviveIntegers = (_, value, { source = "" }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;

  /** @type {(value: any) => string} */
  function describe(value) {
    try {
      const isData = typeof value === "object" && !(value instanceof Error);
      return String(isData ? toJson(value, false) : value).toWellFormed();
    } catch {
      return Object.prototype.toString.call(value);
    }
  }

  /** @param {any} error */
  function checkMemory(error) {
    // QuickJS throws null where it has no memory left for an error.
    if (error === null || (error instanceof InternalError && error.message === "out of memory")) outOfMemory();
  }

  /** @param {any} error */
  function fail(error) {
    checkMemory(error);
    const line = /\bscript:(\d+)/.exec(error?.stack)?.[1];
    end({ threw: { message: describe(error), line: line && Number(line) } });
  }

  /**
   * @param {object} request
   * @param {Error} error Made where the script called, so that it has that line.
   * @returns {Promise<any>}
   */
  const call = (request, error) => new Promise((resolve, reject) => queued.push({ request, error, resolve, reject }));

  /** @type {(tool: any, args: any) => {tool: string, arguments: string}} */
  function target(tool, args) {
    if (typeof tool !== "string") throw new TypeError("the first argument is a tool's name, as a string");
    return { tool: tool.toWellFormed(), arguments: toJson(args ?? {}, true) ?? "null" };
  }

  /** @type {(request: object, error: Error) => AsyncGenerator<any>} */
  async function* items(request, error) {
    while (request) {
      const page = await call(request, error);
      yield* page?.items ?? [];
      request = page?.cursor && { next_page: { cursor: page.cursor } };
    }
  }

  /** @param {any[]} values */
  const log = (...values) => send({ log: values.map(describe).join(" ") });

  /** @type {Vocabulary} */
  const vocabulary = {
    tools: new Proxy(Object.create(null), {
      get: (_, name) =>
        typeof name === "symbol" || name === "then" || name === "toJSON"
          ? undefined
          : async (/** @type {object} */ args) => call({ body: target(name, args) }, new Error()),
    }),
    request: async (name, args) => call({ response: target(name, args) }, new Error()),
    pages: (name, args) => items({ first_page: target(name, args) }, new Error()),
    kept: async (handle) => call({ kept: { handle: String(handle).toWellFormed() } }, new Error()),
    sleep: (ms) =>
      new Promise((resolve) => {
        const at = performance.now() + (Number(ms) || 0);
        timers.splice(timers.findLastIndex((timer) => timer.at > at) + 1, 0, { at, resolve });
      }),
    console: { log, info: log, warn: log, error: log, debug: log },
  };
  Object.assign(globalThis, vocabulary);

  const untilNextTimer = () => (timers.at(-1)?.at ?? Infinity) - performance.now();

  return {
    checkMemory,
    fail,

    /** @param {() => Promise<any>} script */
    async start(script) {
      try {
        returned = { returned: toJson(await script(), false) ?? null };
      } catch (error) {
        fail(error);
      }
    },

    /** @type {(promise: Promise<any>, reason: any, isHandled: boolean) => void} */
    track(promise, reason, isHandled) {
      if (isHandled) unhandled.delete(promise);
      else unhandled.set(promise, reason);
    },

    /** @type {(line: string, hasLongIntegers: boolean) => void} */
    settle(line, hasLongIntegers) {
      const { id, value, error, acknowledge } = JSON.parse(line, hasLongIntegers ? reviveIntegers : undefined);
      const settled = underWay.get(id);
      if (!settled) return;
      underWay.delete(id);
      if (acknowledge) unacknowledged.push(id);
      if (error) settled.reject(Object.assign(settled.error, error));
      else settled.resolve(value);
    },

    wake() {
      while (untilNextTimer() <= 0) timers.pop()?.resolve();
    },

    /**
     * Runs when the script can go no further. Calls are sent only now, so a script that throws first sends none.
     * @returns {number} The milliseconds until the next timer.
     */
    idle() {
      if (returned && underWay.size === 0 && queued.length === 0) {
        // A call that was not awaited has been waited for, and its failure is the script's.
        for (const reason of unhandled.values()) fail(reason);
        if (timers.length > 0) log("(The script returned during a sleep, so what follows that sleep did not run.)");
        end(returned);
      }
      for (const id of unacknowledged.splice(0)) send({ survived: id });
      for (const next of queued.splice(0, maxCalls - underWay.size)) {
        underWay.set(++nextId, next);
        send({ call: { id: nextId, request: next.request } });
      }
      if (underWay.size === 0 && timers.length === 0) end({ stuck: {} });
      return hasEnded ? Infinity : Math.max(0, untilNextTimer());
    },
  };
});
