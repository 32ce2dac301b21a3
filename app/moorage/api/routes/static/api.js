// Calls to the service. URLs are relative, so that the page works under a proxy's prefix.

import { askForToken, storedToken } from "./token.js";

const READ_SECONDS = 10;
// Past the service's default limit, so that its own refusal, which gives advice, comes first.
const QUESTION_SECONDS = 130;
// Statuses that say nothing against the request itself. 502 comes from a proxy.
const TRANSIENT = [429, 502, 503, 504];

/** An RFC 9457 problem, or a failure that is made to look like one. */
export class Problem extends Error {
  constructor({ title, detail, errors, transient = false, timedOut = false }) {
    super(detail || title);
    Object.assign(this, { title, errors: errors ?? [], transient, timedOut });
  }
}

export const get = (path, query, signal) => call(path, query, READ_SECONDS, { signal });

/** JSON is YAML too, so pasted text goes as it is. Aborting also stops the service's work. */
export const postText = (path, query, body, signal) =>
  call(path, query, QUESTION_SECONDS, {
    method: "POST", body, signal, headers: { "Content-Type": "application/yaml" },
  });

/** Add a query to a path. A list repeats its parameter, and an empty value is left out. */
function url(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().filter(Boolean).map((value) => [name, value]));
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

async function call(path, query, seconds, options) {
  const token = storedToken();
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const { ok, status, body } = await exchange(url(path, query), seconds, { ...options, headers });
  if (status === 401) {
    // A slow refusal of the old token says nothing about one that has been given since.
    if (storedToken() === token) await askForToken();
    return call(path, query, seconds, options);
  }
  if (ok && body) return body;
  const foreign = { title: "No answer", detail: `The reply (HTTP ${status}) is not Moorage's.` };
  const problem = body?.title ? body : foreign;
  const transient = ok || TRANSIENT.includes(status);
  throw new Problem({ ...problem, transient, timedOut: status === 504 });
}

/** Send one request and read its whole reply, or give up. */
async function exchange(address, seconds, options) {
  const patience = AbortSignal.timeout(1000 * seconds);
  const signal = AbortSignal.any([patience, options.signal].filter(Boolean));
  try {
    const reply = await fetch(address, { ...options, signal });
    return { ok: reply.ok, status: reply.status, body: parsed(await reply.text()) };
  } catch {
    const timedOut = patience.aborted;
    const detail = timedOut
      ? `Moorage did not answer within ${seconds} seconds.`
      : "Moorage cannot be reached.";
    throw new Problem({ title: "No answer", detail, transient: true, timedOut });
  }
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null; // A proxy's own page, for an error or a login.
  }
}
