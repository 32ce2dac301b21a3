// Refused nodes, grouped by the filter that refused them and its reasons.

import { disclosure, el, someOf } from "./dom.js";
import { count } from "./format.js";
import { groupedBy, listing } from "./listing.js";

// Reasons can quote a node's own taint, so there may be as many groups as nodes.
const GROUPS_PER_PAGE = 8;

function drawGroup(rows) {
  const [{ plugin, reasons, resolvable }] = rows;
  const line = ({ node, detail }) =>
    el("li", {}, el("span.name", {}, node), detail && el("span.quiet", {}, ` ${detail}`));
  return disclosure("details.refusal", [
    el("span.figure", {}, count(rows.length, "node")),
    el("span.reason", {}, reasons.join(", ")),
    resolvable && el("span.tag.warn", {}, "eviction could help"),
    el("span.tag", {}, plugin),
  ], () => el(rows.some((row) => row.detail) ? "ul.names.lines" : "ul.names", {},
    someOf(rows, line)));
}

export function refusals(rejected) {
  const list = listing({
    subject: "node",
    label: "Find a refused node",
    size: GROUPS_PER_PAGE,
    nameOf: (row) => row.node,
    arrange: (found) => groupedBy(found, (row) => [row.plugin, row.reasons, row.resolvable]),
    noun: "group",
    draw: (groups) => groups.map(drawGroup),
    heading: el("h3", {}, `${count(rejected.length, "node")} refused`),
  });
  list.show(rejected);
  return list.element;
}
