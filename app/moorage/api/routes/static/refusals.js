// Refused nodes, grouped by the filter that refused them and its reasons.

import { disclosure, el } from "./dom.js";
import { count } from "./format.js";
import { listing } from "./listing.js";

// Reasons can quote a node's own taint, so there may be as many groups as nodes.
const GROUPS_PER_PAGE = 8;
const NAMES_PER_GROUP = 60;

function grouped(rejected) {
  const groups = new Map();
  for (const { node, plugin, reasons, resolvable } of rejected) {
    const key = JSON.stringify([plugin, reasons, resolvable]);
    if (!groups.has(key)) groups.set(key, { plugin, reasons, resolvable, nodes: [] });
    groups.get(key).nodes.push(node);
  }
  return [...groups.values()].sort((a, b) => b.nodes.length - a.nodes.length);
}

function drawGroup({ plugin, reasons, resolvable, nodes }) {
  const rest = nodes.length - NAMES_PER_GROUP;
  return disclosure("details.refusal", [
    el("span.figure", {}, count(nodes.length, "node")),
    el("span.reason", {}, reasons.join(", ")),
    resolvable && el("span.tag.warn", {}, "eviction could help"),
    el("span.tag", {}, plugin),
  ], () => el("ul.names", {},
    nodes.slice(0, NAMES_PER_GROUP).map((name) => el("li.name", {}, name)),
    rest > 0 && el("li.quiet", {}, `and ${count(rest, "other")}: search to find one`)));
}

export function refusals(rejected) {
  const list = listing({
    label: "Find a refused node",
    size: GROUPS_PER_PAGE,
    nameOf: (row) => row.node,
    arrange: grouped,
    noun: "group",
    draw: (groups) => groups.map(drawGroup),
    heading: el("h3", {}, `${count(rejected.length, "node")} refused`),
  });
  list.show(rejected);
  return list.element;
}
