// Asks the form's question, and keeps what is shown true to it.

import { postText } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { explanation } from "./explain.js";
import { placements, unplaced } from "./placements.js";
import { PLANS } from "./plans.js";
import { bodyOf, currentQuestion, originOf, selectLine } from "./question.js";
import { verdict, workloads } from "./verdict.js";

const PARTS = [
  "verdict", "plan", "workloads", "unplaced", "usage-change", "placements", "explanation",
];
const MOST_RETRIES = 3;
const FIELDS = {
  removeNodes: "Drain", failNodes: "Fail", namespace: "Namespace", profile: "Profile",
  pods: "Manifest", nodeTypes: "Node types", prices: "Prices", topologyKey: "Label",
  searchSeconds: "Search",
};

/** The latest question: its `requests`, whether it `isWaiting` for a verdict, and any `problem`. */
let latest = null;

export function startAnswer() {
  const form = byId("question");
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    askInSight();
  });
  form.addEventListener("input", markIfOutdated);
  byId("profile").addEventListener("change", askInSight);
  ask(currentQuestion());
}

/** Call while the service is well, to ask again what it could not answer. */
export function retryAnswer(afterOutage) {
  const { question, problem, retries } = latest;
  if (!problem?.transient) return;
  // When a healthy service cannot answer, the question may be what is too much for it.
  if (afterOutage) ask(question);
  else if (!problem.timedOut && retries < MOST_RETRIES) ask(question, retries + 1);
}

/** Call when the service has hung, so that a question does not wait out its much longer limit. */
export function giveUpAnswer(problem) {
  if (!latest.isWaiting) return;
  latest.problem = problem;
  latest.requests.abort();
  show({ verdict: failure(problem) });
}

/** On a phone the answer is below the form, and a node's Drain button is far below both. */
function askInSight() {
  ask(currentQuestion());
  const { top } = byId("answer").getBoundingClientRect();
  const header = Math.max(0, document.querySelector("header").getBoundingClientRect().bottom);
  if (top < header || top > innerHeight / 2) byId("answer").scrollIntoView();
}

async function ask(question, retries = 0) {
  latest?.requests.abort();
  const turn = (latest = { question, retries, requests: new AbortController() });
  const { signal } = turn.requests;
  const { plan, manifest, nodeTypes, ...query } = question;
  markIfOutdated();
  const lacking = lackOf(question);
  if (lacking) return show({ verdict: el("p.empty", {}, lacking) });
  const post = (path, parameters) =>
    postText(path, parameters, bodyOf(question), signal).catch((problem) => {
      if (!signal.aborted) turn.problem = problem;
    });

  show({ verdict: waiting(turn) });
  turn.isWaiting = true;
  const answer = await post(plan ? `v1/plans/${plan}` : "v1/placements", query);
  turn.isWaiting = false;
  if (signal.aborted) return;
  if (!answer) return show({ verdict: failure(turn.problem) });
  if (plan) return show(PLANS[plan](answer, question));
  show({
    verdict: verdict(answer, question),
    workloads: workloads(answer),
    unplaced: unplaced(answer),
    placements: placements(answer),
  });
  if (!manifest) return;

  const { profile, namespace } = query;
  const explained = await post("v1/explain", { profile, namespace });
  if (signal.aborted) return;
  // The manifest has been accepted once, so a fault in it now means that it makes no pod.
  if (!explained && turn.problem.errors.length) return;
  fill(byId("explanation"), explained
    ? explanation(explained, answer.warnings, question)
    : el("p.quiet", {}, `No pod's scores can be shown: ${turn.problem.message}`));
}

/** Say what the form needs before its question can be asked, if anything. */
function lackOf({ plan, manifest, nodeTypes, removeNodes, failNodes }) {
  if (plan === "headroom") return !manifest && "Paste the pod or workload to count.";
  if (plan === "scale-up") return !nodeTypes && "List the types of node that can be bought.";
  const isEmpty = !(plan || manifest || removeNodes.length || failNodes.length);
  return isEmpty && "Paste a manifest, or name nodes to drain or fail.";
}

function show(parts) {
  for (const id of PARTS) fill(byId(id), parts[id]);
}

function markIfOutdated() {
  const outdated = JSON.stringify(currentQuestion()) !== JSON.stringify(latest.question);
  byId("outdated").hidden = !outdated;
  byId("answer").classList.toggle("outdated", outdated);
}

function waiting({ requests }) {
  const stop = () => {
    requests.abort();
    show({ verdict: el("p.empty", {}, "Stopped before there was an answer.") });
  };
  return el("p.empty.waiting", {}, "Working it out… ", el("button", { onclick: stop }, "Stop"));
}

function failure({ title, message, errors, transient }) {
  const jump = (line) => {
    const origin = originOf(line, latest.question);
    const text = `${origin.id === "manifest" ? "Line" : "Node types, line"} ${origin.line}`;
    return el("button.link", { onclick: () => selectLine(origin) }, text);
  };
  const fault = ({ path, message, line }) => {
    const field = !line && FIELDS[path.split(/[.[]/)[0]];
    const place = field ? el("strong", {}, field) : path && el("code", {}, path);
    return el("li", {}, line && [jump(line), ": "], place && [place, ": "], message);
  };
  return el("div.notice.bad", {},
    el("p.headline", {}, errors.length ? "This question cannot be used" : title),
    errors.length ? el("ul", {}, errors.map(fault)) : el("p", {}, message),
    transient && el("button", { onclick: askInSight }, "Ask again"));
}
