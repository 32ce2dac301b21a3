// What Moorage lately told kube-scheduler, and what it placed itself.

import { get } from "./api.js";
import { byId, disclosure, el, fill } from "./dom.js";
import { clock, count, number } from "./format.js";
import { scoreChart } from "./scores.js";

const LIMIT = 25;
const history = byId("history");
let pod = "";
let drawn = null;

export function startDecisions() {
  const input = byId("decision-pod");
  const search = () => {
    const text = input.value.trim();
    pod = text && !text.includes("/") ? `default/${text}` : text;
    drawn = null;
    fill(history);
    refreshDecisions().catch((problem) => fill(history, el("p.notice.bad", {}, problem.message)));
  };
  input.addEventListener("input", () => input.value || search());
  byId("decision-search").addEventListener("submit", (event) => {
    event.preventDefault();
    search();
  });
}

export async function refreshDecisions() {
  const asked = pod;
  const { decisions } = await get("v1/decisions", { pod, limit: LIMIT });
  const text = JSON.stringify(decisions);
  if (asked !== pod || text === drawn || history.querySelector("details[open]")) return;
  drawn = text;
  const focused = [...history.children].findIndex((row) => row.contains(document.activeElement));
  fill(history, decisions.length ? decisions.map(drawDecision) : nothing());
  history.children[focused]?.querySelector("summary")?.focus({ preventScroll: true });
}

function nothing() {
  if (pod) return el("p.empty", {}, `No recent decision about ${pod}.`);
  return el("p.empty", {},
    "None yet. They appear when kube-scheduler calls, or a placement is committed: try ",
    el("code", {}, "POST /filter"), " in the ", el("a", { href: "docs" }, "API"), ".");
}

function outcome({ error, bind, feasible, offered }) {
  if (error) return el("span.tag.bad", {}, "failed");
  if (bind?.error) return el("span.tag.bad", {}, `not bound to ${bind.node}`);
  if (bind) return el("span.tag.good", {}, `bound to ${bind.node}`);
  if (!feasible) return el("span.tag.warn", {}, "fits no node");
  return el("span.tag", {}, `fits ${number(feasible)} of ${count(offered, "node")}`);
}

function drawDecision(decision) {
  const { time, attempts, shadow, source } = decision;
  return disclosure("details.decision", [
    el("time.quiet", { datetime: time, title: time }, clock(time)),
    el("span.name", {}, decision.pod),
    attempts > 1 && el("span.quiet", {}, count(attempts, "attempt")),
    shadow && el(shadow.differs ? "span.tag.warn" : "span.tag", {},
      shadow.differs ? "shadow differs" : "shadow agrees"),
    outcome(decision),
    el("span.source.quiet", {}, source),
  ], () => particulars(decision));
}

function particulars({ message, error, bind, shadow, reasons, best, profile, configHash, uid }) {
  const chart = best.length > 0 && scoreChart(best);
  const commonest = Object.entries(reasons).sort(([, a], [, b]) => b - a);
  return el("div.particulars", {},
    message && el("p.message", {}, message),
    [error, bind?.error].map((text) => text && el("p.notice.bad", {}, text)),
    shadow?.note && el("p", {}, `Shadow: ${shadow.note}`),
    chart && [chart.draw(best), chart.legend],
    el("ul.message", {},
      commonest.map(([text, nodes]) => el("li", {}, `${count(nodes, "node")}: ${text}`))),
    el("p.quiet", {}, `Profile ${profile} · config ${configHash}`, uid && ` · UID ${uid}`));
}
