// What Moorage lately told kube-scheduler, and what it placed itself.

import { get } from "./api.js";
import { byId, disclosure, el, fill, keepingFocus } from "./dom.js";
import { clock, count, number } from "./format.js";
import { lastPage, pager } from "./listing.js";
import { scoreChart } from "./scores.js";

const SIZE = 25;
const history = byId("history");
const search = byId("decision-search");
const pages = pager({ size: SIZE, turnTo });
let page = 0;
let request = null;
/** The reply on show, as text; null while the list is not the one that the controls ask for. */
let drawn = "";

export function startDecisions() {
  search.before(pages.element);
  search.addEventListener("input", () => turnTo(0));
}

function turnTo(wanted) {
  [page, drawn] = [wanted, null];
  refreshDecisions().catch(() => {}); // It has shown the problem.
}

// New decisions push the others down, which would move them from under a reader.
const holdsStill = () => drawn !== null && (page > 0 || history.querySelector("details[open]"));

export async function refreshDecisions() {
  if (holdsStill()) return;
  request?.abort();
  const { signal } = (request = new AbortController());
  const query = { search: search.value.trim(), limit: SIZE, offset: page * SIZE };
  const reply = await get("v1/decisions", query, signal).catch((problem) => {
    if (signal.aborted) return;
    // This may be a refresh that has taken the place of the reader's own request.
    if (drawn === null) fill(history, el("p.notice.bad", {}, problem.message));
    throw problem;
  });
  if (signal.aborted || holdsStill() || JSON.stringify(reply) === drawn) return;
  const { decisions, total } = reply;
  if (page > lastPage(total, SIZE)) return turnTo(0); // The service has restarted.
  drawn = JSON.stringify(reply);
  pages.show(page, total);
  keepingFocus(history, () =>
    fill(history, decisions.length ? decisions.map(drawDecision) : nothing(query.search)));
}

function nothing(text) {
  if (text) return el("p.empty", {}, `No recent decision matches “${text}”.`);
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

function particulars(decision) {
  const { message, error, bind, shadow, reasons, best, profile, configHash, uid } = decision;
  const chart = best.length > 0 && scoreChart(best, decision.feasible);
  const commonest = Object.entries(reasons).sort(([, a], [, b]) => b - a);
  return el("div.particulars", {},
    message && el("p.message", {}, message),
    [error, bind?.error].map((text) => text && el("p.notice.bad", {}, text)),
    shadow?.note && el("p", {}, `Shadow: ${shadow.note}`),
    chart && [chart.tie, chart.draw(best), chart.legend],
    el("ul.message", {},
      commonest.map(([text, nodes]) => el("li", {}, `${count(nodes, "node")}: ${text}`))),
    el("p.quiet", {}, `Profile ${profile} · config ${configHash}`, uid && ` · UID ${uid}`));
}
