// Each profile as a pipeline: its extension points, and the plugins at each.

import { get } from "./api.js";
import { byId, disclosure, el, fill } from "./dom.js";

const PURPOSES = {
  preEnqueue: "May it queue?",
  queueSort: "Who goes first?",
  preFilter: "Study the pod",
  filter: "Which nodes fit?",
  postFilter: "If none, make room",
  preScore: "Study those that fit",
  score: "Which is best?",
  reserve: "Hold the place",
  permit: "Allow, deny or wait",
  preBind: "Prepare the node",
  bind: "Assign the pod",
  postBind: "Tell others",
};

/** Draw the profiles, and return their names. */
export async function refreshProfiles() {
  const [{ profiles }, { plugins }] = await Promise.all([get("v1/profiles"), get("v1/plugins")]);
  const catalogue = new Map(plugins.map((plugin) => [plugin.name, plugin]));
  const rows = profiles.map((profile) =>
    disclosure("details.profile", el("h3", {}, profile.name), () => pipeline(profile, catalogue)));
  fill(byId("pipelines"), rows);
  if (rows.length) rows[0].open = true;
  return profiles.map((profile) => profile.name);
}

function pipeline({ plugins, pluginConfig }, catalogue) {
  const about = el("div.about", { role: "status" });

  function describe(name) {
    const args = pluginConfig[name] ?? {};
    for (const chip of stages.querySelectorAll("button")) chip.ariaPressed = chip.value === name;
    fill(about,
      el("p", {}, el("strong", {}, name), " ", catalogue.get(name)?.description),
      Object.keys(args).length > 0 && el("code", {}, JSON.stringify(args, null, 1)));
    about.scrollIntoView({ block: "nearest" });
  }

  function chip(entry) {
    const { name, weight } = typeof entry === "string" ? { name: entry } : entry;
    const selector = catalogue.get(name)?.evaluated ? "button.chip" : "button.chip.idle";
    const attributes = { value: name, "aria-pressed": false, onclick: () => describe(name) };
    return el("li", {},
      el(selector, attributes, name, weight && el("b", { title: "Weight" }, ` ×${weight}`)));
  }

  const stage = ([point, entries]) =>
    el("li", {},
      el("div", {}, el("h4", {}, point), el("span.quiet", {}, PURPOSES[point])),
      el("ol.chips", {}, entries.map(chip)));

  const stages = el("ol.pipeline", {},
    Object.entries(plugins).filter(([, entries]) => entries.length).map(stage));
  return [stages, about];
}
