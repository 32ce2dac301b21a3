// The form: what to apply, drain or fail, and which plan to ask for, if any.
// It is kept for the tab, so Back and Reload find it again.

import { byId, el, fill } from "./dom.js";

const KEY = "moorage.question";
const TEXTS = [
  "manifest", "drain", "fail", "namespace", "profile",
  "asked", "node-types", "prices", "topology-key", "search-seconds",
];
const box = byId("manifest");

export function startQuestion() {
  restore();
  showFields();
  byId("asked").addEventListener("input", showFields);
  box.addEventListener("input", () => (byId("apply").checked = true));
  box.form.addEventListener("input", remember);
  box.form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    box.form.requestSubmit();
  });
}

/** Show only what belongs to the chosen question. */
function showFields() {
  for (const part of box.form.querySelectorAll("[data-for]")) {
    part.hidden = !part.dataset.for.split(" ").includes(byId("asked").value);
  }
}

/** Return what the form now asks: a plan, a manifest and node types, if any, and the query. */
export function currentQuestion() {
  const shown = (id) => (byId(id).closest("[data-for]").hidden ? "" : byId(id).value);
  return {
    plan: byId("asked").value === "what-if" ? "" : byId("asked").value,
    nodeTypes: shown("node-types").trim() && shown("node-types"),
    prices: shown("prices").replace(/\s*=\s*/g, "=").split(/[\s,]+/).filter(Boolean),
    topologyKey: shown("topology-key").trim(),
    searchSeconds: shown("search-seconds").trim(),
    manifest: byId("apply").checked && box.value.trim() ? box.value : "",
    profile: byId("profile").value,
    namespace: byId("namespace").value.trim(),
    removeNodes: nodeEntries(byId("drain").value),
    failNodes: nodeEntries(byId("fail").value),
  };
}

/** The service takes node types as a last document, after the manifests. */
export const bodyOf = ({ manifest, nodeTypes }) =>
  [manifest, nodeTypes].filter(Boolean).join("\n---\n");

/** Return the `id` of the box that a line of the body came from, and the `line` within it. */
export function originOf(line, { manifest, nodeTypes }) {
  const above = manifest ? manifest.split("\n").length + 1 : 0;
  if (nodeTypes && line > above) return { id: "node-types", line: line - above };
  return { id: "manifest", line };
}

export const isSelector = (entry) => /[=!()]|^labelSelector:/.test(entry);

/** Split a field into node names and one selector, in which a comma means "and", as in kubectl. */
function nodeEntries(text) {
  if (text.trim().startsWith("labelSelector:")) return [text.trim()];
  const parts = text.split(/,(?![^(]*\))/).map((part) => part.trim());
  const names = parts.filter((part) => !isSelector(part)).flatMap((part) => part.split(/\s+/));
  return [...new Set(names), parts.filter(isSelector).join(",")].filter(Boolean);
}

/** Ask about draining one node and nothing else. The manifest stays in its box. */
export function askAboutDraining(node) {
  byId("asked").value = "what-if";
  showFields();
  byId("apply").checked = false;
  byId("drain").value = node;
  byId("fail").value = "";
  remember();
  byId("ask").focus({ preventScroll: true });
  box.form.requestSubmit();
}

/** A chosen profile stays on offer even if it has gone, so the form still shows what was asked. */
export function offerProfiles(names, chosen = byId("profile").value) {
  const select = byId("profile");
  const offered = [...new Set([...names, chosen])].filter(Boolean);
  fill(select, select.options[0], offered.map((name) => el("option", { value: name }, name)));
  select.value = chosen;
}

export function selectLine({ id, line }) {
  const box = byId(id);
  const lines = box.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  box.focus();
  box.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  box.scrollTop = (box.scrollHeight * (line - 1)) / lines.length - box.clientHeight / 2;
}

// The browser's own memory of forms is off: it refills them after the first question has gone.
function remember() {
  const texts = Object.fromEntries(TEXTS.map((id) => [id, byId(id).value]));
  try {
    sessionStorage.setItem(KEY, JSON.stringify({ ...texts, apply: byId("apply").checked }));
  } catch {
    sessionStorage.removeItem(KEY); // Too large to keep, and an older one would mislead.
  }
}

function restore() {
  const kept = JSON.parse(sessionStorage.getItem(KEY));
  if (!kept) return;
  offerProfiles([], kept.profile);
  for (const id of TEXTS) byId(id).value = kept[id] ?? byId(id).value;
  byId("apply").checked = kept.apply;
}
