// Usage before and after a plan, for the cluster and for each node.

import { el, sized } from "./dom.js";
import { number, share } from "./format.js";
import { listing } from "./listing.js";
import { bar, percent, resourcesIn } from "./meters.js";

const SIDES = ["before", "after"];

export function usageChange(rows) {
  if (!rows.length) return null;
  const resources = resourcesIn(rows.flatMap((row) => SIDES.map((side) => row[side] ?? {})));
  const [before, after] = SIDES.map((side) => number(rows.filter((row) => row[side]).length));
  const rank = (row) =>
    !row.before ? 0 : !row.after ? 1 : resources.some((each) => differs(row, each)) ? 2 : 3;
  const list = listing({
    heading: el("h3", {}, "Each node, with those that change first"),
    subject: "node",
    label: "Find a node in the plan",
    size: 8,
    nameOf: (row) => row.node,
    draw: (shown) => shown.map((row) => drawNode(row, resources)),
  });
  list.show([...rows].sort((a, b) => rank(a) - rank(b)));
  return [
    el("div.controls.spread", {},
      el("h3", {}, "Usage before and after"),
      el("span.quiet", {}, `Nodes: ${before} → ${after}`)),
    el("div.totals", {}, resources.map((resource) => drawTotal(rows, resource))),
    list.element,
  ];
}

const differs = ({ before, after }, resource) => (before[resource] ?? 0) !== (after[resource] ?? 0);

/** Return what is requested and allocatable on the nodes that exist on one side of the plan. */
function amounts(rows, side, resource) {
  const present = rows.filter((row) => row[side]);
  const sum = (field) => present.reduce((all, row) => all + (row[field][resource] ?? 0), 0);
  return [sum(side), sum("allocatable")];
}

/** The upper, grey bar is the usage before, and the lower one the usage after. */
function bars(before, after) {
  const earlier = sized(el("i.level"), before[0] / (before[1] || 1));
  return el("div.bars", {}, el("span.bar", { "aria-hidden": true }, earlier), bar(...after));
}

function drawTotal(rows, resource) {
  const [before, after] = SIDES.map((side) => amounts(rows, side, resource));
  return el("div.tile", {},
    el("p.quiet", {}, resource),
    el("p", {}, el("b", {}, `${percent(...before)} → ${percent(...after)}`)),
    bars(before, after),
    el("p.small.quiet", {}, `before ${share(resource, ...before)}`),
    el("p.small", {}, `after ${share(resource, ...after)}`));
}

function drawNode(row, resources) {
  const cell = (resource) => {
    if (!row.allocatable[resource]) return el("div.absent");
    const sides = SIDES.map((side) => amounts([row], side, resource));
    const figure = ([requested, allocatable]) =>
      resource === "pods" && allocatable ? number(requested) : percent(requested, allocatable);
    const figures = sides.filter((_, at) => row[SIDES[at]]).map(figure);
    const exact = SIDES.map((side, at) => row[side] && `${side}: ${share(resource, ...sides[at])}`);
    return el("div.small", { title: exact.filter(Boolean).join(", ") },
      el("p.quiet", {}, resource), el("p", {}, figures.join(" → ")), bars(...sides));
  };
  return el("div.change", {},
    el("p", {},
      el("span.name", {}, row.node), " ",
      !row.before && el("span.tag.good", {}, "added"),
      !row.after && el("span.tag.bad", {}, "removed")),
    el("div.resources", {}, resources.map(cell)));
}
