// Each gang, and what it waits for. The section stays hidden until there has been one.

import { get } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { count, number } from "./format.js";
import { listing } from "./listing.js";

const TONES = { Partial: ".bad", Waiting: ".warn", Preempting: ".warn", Running: ".good" };
const MOST_VICTIMS = 5;
let drawn = "[]";

function figures({ members, seen, held, bound, succeeded, reserved, minMembers }) {
  return [
    `${number(bound)} bound`,
    minMembers === null ? "minimum not known" : `minimum ${number(minMembers)}`,
    `${number(seen)} of ${count(members, "member")} seen`,
    held && `${number(held)} held`,
    reserved && `room reserved for ${number(reserved)}`,
    succeeded && `${number(succeeded)} succeeded`,
  ].filter(Boolean).join(" · ");
}

function leaving(victims) {
  const rest = victims.length - MOST_VICTIMS;
  const named = victims.slice(0, MOST_VICTIMS).join(", ");
  return `Yet to leave: ${named}${rest > 0 ? `, and ${count(rest, "other")}` : ""}`;
}

function drawGang(gang) {
  const { phase, domain, message, detail, victims } = gang;
  return el("li.gang", {},
    el("p", {}, el("strong.name", {}, gang.gang), " ", el(`span.tag${TONES[phase] ?? ""}`, {}, phase)),
    el("p.quiet", {}, figures(gang), domain && [" · in ", el("code", {}, domain)]),
    message && el("p.message", {}, [message, detail].filter(Boolean).join(": ")),
    victims.length > 0 && el("p.message", {}, leaving(victims)));
}

const list = listing({
  heading: el("p.quiet", {}, "Those that need attention come first, and those that wait are in line."),
  subject: "gang",
  label: "Find a gang",
  size: 10,
  nameOf: ({ gang }) => gang,
  draw: (rows) => el("ul.gangs", {}, rows.map(drawGang)),
});

export async function refreshGangs() {
  const { gangs } = await get("v1/gangs");
  if (JSON.stringify(gangs) === drawn) return;
  drawn = JSON.stringify(gangs);
  list.show(gangs);
  if (!list.element.isConnected) fill(byId("gang-list"), list.element);
  byId("gangs").hidden = byId("to-gangs").hidden = false;
}
