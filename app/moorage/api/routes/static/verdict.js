// Whether it all fits, and how each workload fares.

import { el, sized } from "./dom.js";
import { count, listed, number } from "./format.js";
import { countedBy, listing } from "./listing.js";
import { isSelector } from "./question.js";

const NAMES_IN_A_SENTENCE = 4;

export function verdict({ fits, workloads, warnings }, question) {
  const sentence = `After ${listed(steps(question))}, ${tally(workloads)}.`;
  return banner(fits, headline(fits, workloads, question), sentence, warnings);
}

/** Only a yes with no warning is green, since a warning names something that could change it. */
export function banner(isYes, title, sentence, warnings) {
  const tone = !isYes ? "bad" : warnings.length ? "warn" : "good";
  const doubt = isYes && warnings.length > 0 && `, with ${count(warnings.length, "warning")}`;
  return [
    el(`div.notice.${tone}`, {},
      el("p.headline", {}, el("strong", {}, title), doubt),
      el("p.message", {}, sentence)),
    warnings.length > 0 && el("div.notice.message", {},
      el("ul.warnings", {}, warnings.map((text) => el("li", {}, text)))),
  ];
}

function headline(fits, workloads, { manifest, removeNodes, failNodes }) {
  // A kind that Moorage cannot read has a message, but no count of pods to fall short of.
  if (!fits && !workloads.some((row) => isTroubled(row) && row.wanted)) {
    return "Moorage cannot say that it fits";
  }
  if (manifest || (removeNodes.length && failNodes.length)) {
    return fits ? "It fits" : "It does not fit";
  }
  if (removeNodes.length) return fits ? "The drain is safe" : "The drain is not safe";
  return fits ? "Everything would recover" : "Not everything would recover";
}

/** Say how the fields were read, since each takes both names and a selector. */
export function steps({ manifest, removeNodes, failNodes }) {
  const nodes = (entries) => {
    const names = entries.filter((entry) => !isSelector(entry));
    const matched = entries.filter(isSelector).map((entry) =>
      `the nodes that match ${entry.replace(/^labelSelector:/, "")}`);
    const named = names.length > NAMES_IN_A_SENTENCE ? [count(names.length, "node")] : names;
    return listed([...named, ...matched]);
  };
  return [
    manifest && "applying the manifest",
    removeNodes.length && `draining ${nodes(removeNodes)}`,
    failNodes.length && `losing ${nodes(failNodes)}`,
  ].filter(Boolean);
}

export function tally(workloads) {
  const sum = (side) => workloads.reduce((all, row) => all + row[side], 0);
  if (!sum("wanted")) return "there is no pod to place";
  const pods = `${number(sum("running"))} of ${count(sum("wanted"), "pod")} would run`;
  const troubled = workloads.filter(isTroubled).length;
  if (workloads.length === 1) return pods;
  const all = count(workloads.length, "workload");
  if (!troubled) return `${pods} in ${all}`;
  return `${pods}, and ${number(troubled)} of ${all} would fall short`;
}

// A workload that is stuck may have all of its pods, and only a message.
export const isTroubled = ({ running, wanted, message }) => running < wanted || Boolean(message);

/** `started` is how many of its pods get a node anew, which tells why a displaced one is listed. */
export function drawWorkload(row, started) {
  const { workload, running, wanted, message } = row;
  const [kind, ...name] = workload.split("/");
  const figure = wanted ? `${number(running)} of ${number(wanted)} running` : !message && "no pods";
  return el(isTroubled(row) ? "div.workload.bad" : "div.workload.good", {},
    el("span", {},
      el("span.quiet", {}, kind), " ", el("span.name", {}, name.join("/")),
      started < running && el("span.quiet", {}, ` · ${count(started, "new pod")}`)),
    el("span.bar", { "aria-hidden": true }, sized(el("i"), wanted ? running / wanted : 0)),
    el("span.figure", {}, figure),
    message && el("p.message", {}, message));
}

export function workloads({ workloads: rows, placements }) {
  if (!rows.length) return null;
  // A pod that stays where it runs has a message that says so.
  const placed = placements.filter((pod) => pod.node && !pod.message);
  const started = countedBy(placed, (pod) => pod.workload);
  const list = listing({
    heading: el("h3", {}, count(rows.length, "workload")),
    subject: "workload",
    label: "Find a workload",
    size: 6,
    nameOf: (row) => row.workload,
    arrange: (found) => found.sort((a, b) => isTroubled(b) - isTroubled(a)),
    draw: (shown) => shown.map((row) => drawWorkload(row, started.get(row.workload) ?? 0)),
  });
  list.show(rows);
  return list.element;
}
