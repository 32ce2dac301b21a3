// Calls to the service. URLs are relative, so that the page works under a proxy's prefix.

import { askForToken, storedToken } from "./token.js";

/** An RFC 9457 problem, or a failure that is made to look like one. */
export class Problem extends Error {
  constructor({ title, detail, errors }) {
    super(detail || title);
    this.title = title;
    this.errors = errors ?? [];
  }
}

export const get = (path, query) => call(path, query, {});

/** JSON is YAML too, so pasted text goes as it is. */
export const postText = (path, query, body) =>
  call(path, query, { method: "POST", body, headers: { "Content-Type": "application/yaml" } });

async function call(path, query = {}, options) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  const token = storedToken();
  const headers = { ...options.headers, ...(token && { Authorization: `Bearer ${token}` }) };
  const reply = await fetch(search ? `${path}?${search}` : path, { ...options, headers }).catch(
    () => Promise.reject(new Problem({ title: "No answer", detail: "Moorage cannot be reached." })),
  );
  if (reply.status === 401) {
    // A slow refusal of the old token says nothing about one that has been given since.
    if (storedToken() === token) await askForToken();
    return call(path, query, options);
  }
  if (reply.ok) return reply.json();
  // A proxy's error page is not a problem document.
  const problem = await reply.json().catch(() => ({}));
  throw new Problem({ title: `HTTP ${reply.status}`, ...problem });
}
