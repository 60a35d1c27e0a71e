// Requests to the routes in gridbox/demo/api.
import { pause } from "./dom.js";
import { visitorKey } from "./storage.js";

const BASE = new URL("../../api/", import.meta.url);
const KEY = visitorKey();
const FAILURES = {
  413: "This is more than the server takes at once.",
  500: "Something went wrong on the server.",
};

export class Unreachable extends Error {
  constructor() {
    super("The server cannot be reached.");
  }
}

/** Resolve to the answer, read `as` "json", "blob" or "text". A refusal becomes an Error with its message. */
export async function request(path, { method = "GET", query = {}, json, body, as = "json", signal } = {}) {
  const address = new URL(`${path}?${new URLSearchParams(query)}`, BASE);
  const headers = { "X-Gridbox-Visitor": KEY };
  const lost = (error) => {
    throw error.name === "AbortError" ? error : new Unreachable();
  };
  const options = { method, headers, body: json ? JSON.stringify(json) : body, signal, cache: "no-store" };
  const response = await fetch(address, options).catch(lost);
  if (response.ok) return response[as]().catch(lost);
  const { error } = await response.json().catch(() => ({}));
  if (error) throw new Error(error);
  // Any other answer comes from a proxy in front of a server that is away.
  throw FAILURES[response.status] ? new Error(FAILURES[response.status]) : new Unreachable();
}

/** Repeat a request, which must be safe to repeat, until the server is there to answer. */
export async function untilAnswered(path, options) {
  for (;;) {
    try {
      return await request(path, options);
    } catch (error) {
      if (!(error instanceof Unreachable)) throw error;
      await pause(1000);
    }
  }
}
