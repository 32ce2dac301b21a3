// Where the pods of a what-if go, and why the rest go nowhere.

import { disclosure, el, someOf } from "./dom.js";
import { count } from "./format.js";
import { countedBy, groupedBy, listing } from "./listing.js";

function podList(rows) {
  const line = ({ pod, node, message, devices }) => {
    const note = node && (message || devices.map((each) => each.device).join(", "));
    return el("li", {}, el("span.name", {}, pod), note && el("span.quiet", {}, ` ${note}`));
  };
  return el("ul.names", {}, someOf(rows, line));
}

export function placements(answer) {
  const rows = answer.placements.filter((row) => row.node);
  if (!rows.length) return null;
  const drawNode = (pods) =>
    disclosure("details.placed", [
      el("span.name", {}, pods[0].node),
      el("span.quiet", {}, count(pods.length, "pod")),
    ], () => podList(pods));
  const nodes = new Set(rows.map((row) => row.node)).size;
  const list = listing({
    heading: el("h3", {}, `${count(rows.length, "pod")} on ${count(nodes, "node")}`),
    subject: "pod or node",
    label: "Find a placed pod, or its node",
    size: 12,
    nameOf: (row) => `${row.pod} ${row.node}`,
    arrange: (found) => groupedBy(found, (row) => row.node),
    noun: "node",
    draw: (groups) => el("div.cells", {}, groups.map(drawNode)),
  });
  list.show(rows);
  return list.element;
}

export function unplaced(answer) {
  const rows = answer.placements.filter((row) => !row.node);
  if (!rows.length) return null;
  const said = new Map(answer.workloads.map((row) => [row.workload, row.message]));
  const totals = countedBy(rows, (row) => row.workload);
  const drawGroup = (pods) => {
    const [{ workload, message, detail }] = pods;
    // The workload's line is just above. Only groups that must be told apart repeat part of it.
    const isSaid = (text) => said.get(workload)?.includes(text.replace(/\.$/, ""));
    const isRepeat = pods.length === totals.get(workload) && [message, detail].every(isSaid);
    const reasons = isRepeat ? [] : [!(detail && isSaid(message)) && message, detail];
    return disclosure("details.refusal", [
      el("span.figure", {}, count(pods.length, "pod")),
      el("span.reason", {},
        el("span.name", {}, workload), reasons.map((text) => text && el("p", {}, text))),
    ], () => podList(pods));
  };
  const list = listing({
    heading: el("h3", {}, `${count(rows.length, "pod")} not placed`),
    subject: "pod",
    label: "Find a pod that is not placed",
    size: 5,
    nameOf: (row) => row.pod,
    arrange: (found) => groupedBy(found, (row) => [row.workload, row.message, row.detail]),
    noun: "group",
    draw: (groups) => groups.map(drawGroup),
  });
  list.show(rows);
  return list.element;
}
