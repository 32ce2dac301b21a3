// The box for a manifest, and the answer beside it.

import { postText } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { count } from "./format.js";
import { listing } from "./listing.js";
import { refusals } from "./refusals.js";
import { scoreChart } from "./scores.js";

const box = byId("manifest");
let latest = 0;

export function startExplain() {
  byId("question").addEventListener("submit", (event) => {
    event.preventDefault();
    ask();
  });
  byId("profile").addEventListener("change", ask);
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) box.form.requestSubmit();
  });
  ask();
}

export function offerProfiles(names) {
  const select = byId("profile");
  const chosen = select.value;
  fill(select, select.options[0], names.map((name) => el("option", { value: name }, name)));
  select.value = names.includes(chosen) ? chosen : "";
}

async function ask() {
  const turn = ++latest;
  byId("answer").ariaBusy = true;
  const answer = await postText("v1/explain", { profile: byId("profile").value }, box.value).catch(
    (problem) => problem,
  );
  if (turn !== latest) return; // Answers may arrive out of order.
  byId("answer").ariaBusy = false;
  const failed = answer instanceof Error;
  fill(byId("verdict"), failed ? failure(answer) : verdict(answer));
  fill(byId("scores"), answer.feasible?.length > 0 && scores(answer.feasible));
  fill(byId("refusals"), answer.rejected?.length > 0 && refusals(answer.rejected));
}

function verdict({ pod, profile, node, message, preemption, warnings }) {
  return [
    el(`div.notice.${node ? "good" : "bad"}`, {},
      el("p.headline", {}, pod, node ? [" would go to ", el("strong", {}, node)] : " fits no node"),
      el("p.message", {}, message, " ", el("span.quiet", {}, `Profile: ${profile}`))),
    preemption && eviction(preemption),
    warnings.map((text) => el("p.notice", {}, text)),
  ];
}

function eviction({ node, victims, budgetViolations }) {
  return el("div.notice", {},
    el("p", {}, `Evicting ${count(victims.length, "pod")} from ${node} would make room:`),
    el("ul", {}, victims.map((each) => el("li", {}, `${each.pod} (priority ${each.priority})`))),
    budgetViolations > 0 &&
      el("p", {}, `A disruption budget protects ${budgetViolations} of them.`));
}

function scores(feasible) {
  const { legend, draw } = scoreChart(feasible);
  const list = listing({
    heading: el("h3", {}, count(feasible.length, "node"), feasible.length > 1 ? " fit" : " fits"),
    label: "Find a node that fits",
    size: 8,
    nameOf: (row) => row.node,
    draw,
  });
  list.show(feasible);
  return [list.element, legend];
}

function failure({ title, message, errors = [] }) {
  const jump = (line) => el("button.link", { onclick: () => select(line) }, `Line ${line}`);
  const fault = ({ path, message, line }) =>
    el("li", {}, line && [jump(line), ": "], path && [el("code", {}, path), ": "], message);
  return el("div.notice.bad", {},
    el("p.headline", {}, errors.length ? "This manifest cannot be used" : title),
    errors.length ? el("ul", {}, errors.map(fault)) : el("p", {}, message));
}

function select(line) {
  const lines = box.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  box.focus();
  box.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  box.scrollTop = (box.scrollHeight * (line - 1)) / lines.length - box.clientHeight / 2;
}
