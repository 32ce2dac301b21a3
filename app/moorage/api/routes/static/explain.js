// One pod's scores and refusals. It is never coloured as a verdict: one pod is not the whole.

import { el } from "./dom.js";
import { count } from "./format.js";
import { listing } from "./listing.js";
import { refusals } from "./refusals.js";
import { scoreChart } from "./scores.js";

/** `warned` are the warnings that the verdict shows already. */
export function explanation(answer, warned, { removeNodes, failNodes }) {
  const { pod, profile, feasible, rejected, devices, preemption, warnings } = answer;
  const losesNodes = removeNodes.length + failNodes.length > 0;
  return [
    el("h2", {}, "The first pod, node by node"),
    el("p.quiet", {},
      "Judged alone, on the cluster as it is now", losesNodes && ", with no node drained or failed",
      `. Profile: ${profile}.`),
    el("p", {}, el("span.name", {}, pod), fate(answer)),
    devices.length > 0 && allocation(devices),
    preemption && eviction(preemption),
    warnings.filter((text) => !warned.includes(text)).map((text) => el("p.notice", {}, text)),
    el("div", { id: "scores" }, feasible.length > 0 && scores(feasible)),
    el("div", { id: "refusals" }, rejected.length > 0 && refusals(rejected)),
  ];
}

function fate({ node, message, rejected, preemption }) {
  if (node) return [" would go to ", el("strong", {}, node), "."];
  if (preemption) return " fits no node until pods of lower priority are evicted.";
  // Admission and scheduling gates stop a pod before any node is tried.
  return rejected.length ? ` fits no node. ${message}` : ` is not tried on any node: ${message}`;
}

function allocation(devices) {
  const line = ({ claim, request, driver, pool, device }) =>
    el("li", {}, el("span.name", {}, `${driver}/${pool}/${device}`),
      el("span.quiet", {}, ` for the request ${request} of ${claim}`));
  return el("div", { id: "devices" },
    el("p", {}, `It would get ${count(devices.length, "device")} there:`),
    el("ul.names", {}, devices.map(line)));
}

function eviction({ node, victims, budgetViolations }) {
  return el("div.notice", {},
    el("p", {}, `Evicting ${count(victims.length, "pod")} from ${node} would make room:`),
    el("ul", {}, victims.map((each) => el("li", {}, `${each.pod} (priority ${each.priority})`))),
    budgetViolations > 0 &&
      el("p", {}, `A disruption budget protects ${budgetViolations} of them.`));
}

function scores(feasible) {
  const { legend, tie, draw } = scoreChart(feasible, feasible.length);
  const list = listing({
    heading: el("h3", {}, count(feasible.length, "node"), feasible.length > 1 ? " fit" : " fits"),
    subject: "node",
    label: "Find a node that fits",
    size: 6,
    nameOf: (row) => row.node,
    draw,
  });
  list.show(feasible);
  return [tie, list.element, legend];
}
