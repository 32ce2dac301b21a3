// The answer to each plan, as the parts of the page that show it.

import { disclosure, el, someOf } from "./dom.js";
import { count, listed, number } from "./format.js";
import { listing } from "./listing.js";
import { placements, unplaced } from "./placements.js";
import { usageChange } from "./usage-change.js";
import { banner, drawWorkload, isTroubled, steps, tally, workloads } from "./verdict.js";

export const PLANS = { headroom, "scale-up": scaleUp, "scale-down": scaleDown, outage };

const price = (amount) => number(amount, 6);

/** Return a sentence that starts with what the form supposes, if it supposes anything. */
function given(question, clause) {
  const supposed = steps(question);
  if (supposed.length) return `After ${listed(supposed)}, ${clause}.`;
  return `${clause[0].toUpperCase()}${clause.slice(1)}.`;
}

function headroom({ replicas, message, usage, warnings }, question) {
  const copies = replicas === 1 ? "1 more copy fits" : `${number(replicas)} more copies fit`;
  const sentence = given({ ...question, manifest: "" }, `this stops the next: ${message}`);
  return {
    verdict: banner(replicas > 0, replicas ? copies : "Not one more copy fits", sentence, warnings),
    "usage-change": usageChange(usage),
  };
}

function scaleUp(answer, question) {
  const { fits, addNodes, warnings } = answer;
  const purchase = `${count(addNodes.length, "node")} for ${price(answer.price)}`;
  const headline = !fits ? "No plan found" : addNodes.length ? `Buy ${purchase}` : "Buy nothing";
  const spent = `${count(addNodes.length, "new node")} at a price of ${price(answer.price)}`;
  const limit = addNodes.length ? `, even with ${spent}` : ", and no node on offer helps";
  const clause = tally(answer.workloads) + (fits ? "" : limit);
  return {
    ...whatIf(answer),
    verdict: banner(fits, headline, given(question, clause), warnings),
    plan: addNodes.length > 0 && purchases(answer),
  };
}

function purchases({ fits, nodeTypes, addNodes, price: total, lowerBound }) {
  const line = (name, nodes, cost) =>
    el("tr", {},
      el("th", { scope: "row" }, name),
      el("td.figure", {}, number(nodes)),
      el("td.figure", {}, price(cost)));
  const gap = total - lowerBound;
  const share = lowerBound > 0 ? ` (${number((100 * gap) / lowerBound, 1)}%)` : "";
  const bound = gap <= 0
    ? `The lower bound is ${price(total)}, so no plan is cheaper.`
    : `No plan can cost less than ${price(lowerBound)}. This one costs ${price(gap)}${share} more.`;
  return [
    el("table.purchases", {},
      el("thead", {},
        el("tr", {}, ["Type", "Nodes", "Price"].map((text) => el("th", { scope: "col" }, text)))),
      el("tbody", {}, nodeTypes.filter((type) => type.count).map((type) =>
        line(el("span.name", {}, type.name), type.count, type.price))),
      el("tfoot", {}, line("Total", addNodes.length, total))),
    fits && el("p.quiet", {}, bound),
  ];
}

function scaleDown(answer, question) {
  const { fits, removeNodes, kept, warnings } = answer;
  const all = count(removeNodes.length + kept.length, "node");
  const nodes = `${number(removeNodes.length)} of ${all}`;
  const headline = !fits
    ? "No plan found"
    : removeNodes.length ? `Remove ${nodes} to save ${price(answer.price)}` : "No node can go";
  const clause = !fits
    ? `${tally(answer.workloads)}, even if no more nodes go`
    : removeNodes.length ? "everything would still run without them" : "each node is needed";
  return {
    ...whatIf(answer),
    verdict: banner(fits, headline, given(question, clause), warnings),
    // Where nothing fits, every node stays for the cause that the verdict gives.
    plan: fits && [removeNodes.length > 0 && going(removeNodes), kept.length > 0 && staying(kept)],
  };
}

function going(names) {
  return paged([...names].sort(), {
    heading: el("h3", {}, `${count(names.length, "node")} can go`),
    subject: "node",
    label: "Find a node that can go",
    size: 40,
    nameOf: (name) => name,
    draw: (shown) => el("ul.chips.going", {}, shown.map((name) => el("li.tag.name", {}, name))),
  });
}

function staying(kept) {
  return paged(kept, {
    heading: el("h3", {}, `${count(kept.length, "node")} kept`),
    subject: "node",
    label: "Find a node that is kept",
    size: 5,
    nameOf: (row) => row.node,
    draw: (shown) => shown.map(({ node, message }) =>
      el("div.kept", {}, el("p.name", {}, node), el("p.message", {}, message))),
  });
}

function outage({ fits, domains, warnings }, question) {
  const fatal = domains.filter((row) => !row.fits).length;
  const all = count(domains.length, "domain");
  const clause = fits
    ? `everything would run again if any one of ${all} were lost`
    : `for ${number(fatal)} of ${all}, not everything would run again`;
  const headline = fits ? "Every outage is survived" : "Not every outage is survived";
  return {
    verdict: banner(fits, headline, given(question, clause), warnings),
    plan: paged([...domains].sort((a, b) => a.fits - b.fits), {
      heading: el("h3", {}, all),
      subject: "domain",
      label: "Find a domain",
      size: 8,
      nameOf: (row) => row.domain,
      draw: (shown) => shown.map(drawDomain),
    }),
  };
}

function drawDomain({ domain, nodes, fits, workloads: rows }) {
  const shown = fits ? rows : rows.filter(isTroubled);
  const details = disclosure("details.refusal.domain", [
    el("span.reason", {},
      el("span.name", {}, domain),
      el("p.quiet", {}, `${count(nodes, "node")} lost: ${tally(rows)}`)),
    fits ? el("span.tag.good", {}, "survived") : el("span.tag.bad", {}, "not survived"),
  ], () => el("ul.names.lines", {}, someOf(shown, (row) => el("li", {}, drawWorkload(row)), "")));
  details.open = !fits;
  return details;
}

/** The parts that a plan has from the what-if that carries it out. */
function whatIf(answer) {
  return {
    workloads: workloads(answer),
    unplaced: unplaced(answer),
    "usage-change": usageChange(answer.usage),
    placements: placements(answer),
  };
}

function paged(rows, options) {
  const list = listing(options);
  list.show(rows);
  return list.element;
}
