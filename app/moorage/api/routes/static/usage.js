// Requested and allocatable resources, for the cluster and for each node.

import { get } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { listing } from "./listing.js";
import { meter, percent, resourcesIn, USUAL } from "./meters.js";
import { askAboutDraining } from "./question.js";

let nodes = [];
let resources = USUAL;

const fullness = (node, resource) =>
  (node.requested[resource] ?? 0) / (node.allocatable[resource] || 1);

function table(rows) {
  const line = ({ name, unschedulable, requested, allocatable }) =>
    el("tr", {},
      el("th", { scope: "row" },
        el("span.name", {}, name), unschedulable && [" ", el("span.tag.warn", {}, "cordoned")]),
      resources.map((each) =>
        el("td", { "data-resource": each }, meter(each, requested[each], allocatable[each]))),
      el("td.action", {}, el("button.link", {
        "aria-label": `What if ${name} were drained?`,
        onclick: () => askAboutDraining(name),
      }, "What if drained?")));
  const heads = [["node", ...resources].map((name) => el("th", { scope: "col" }, name)), el("td")];
  return el("div.scrolls", {},
    el("table", {}, el("thead", {}, el("tr", {}, heads)), el("tbody", {}, rows.map(line))));
}

const order = el("select", { onchange: () => list.turnTo(0) });
const list = listing({
  heading: el("label", {}, "Order ", order),
  subject: "node",
  label: "Find a node",
  size: 12,
  nameOf: (node) => node.name,
  arrange: (rows) =>
    order.value ? rows.sort((a, b) => fullness(b, order.value) - fullness(a, order.value)) : rows,
  draw: table,
});

function offerOrders() {
  const values = ["", ...resources];
  if (String(values) === String([...order.options].map((option) => option.value))) return;
  const text = (value) => (value ? `Fullest first: ${value}` : "By name");
  fill(order, values.map((value) => el("option", { value }, text(value))));
}

function total(resource) {
  const sum = (side) => nodes.reduce((all, node) => all + (node[side][resource] ?? 0), 0);
  const [requested, allocatable] = [sum("requested"), sum("allocatable")];
  return el("div.tile", {},
    el("span.quiet", {}, resource),
    el("strong", {}, percent(requested, allocatable)),
    meter(resource, requested, allocatable));
}

export async function refreshUsage() {
  const reply = await get("v1/usage");
  // Redrawing would drop a reader's selection and scrolling.
  if (list.element.isConnected && JSON.stringify(reply.nodes) === JSON.stringify(nodes)) return;
  nodes = reply.nodes;
  resources = resourcesIn(nodes.map((node) => node.requested));
  offerOrders();
  fill(byId("totals"), resources.map(total));
  list.show(nodes);
  if (!list.element.isConnected) fill(byId("nodes"), list.element);
}
