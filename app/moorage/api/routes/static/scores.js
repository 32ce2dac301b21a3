// Feasible nodes as stacked bars, with a segment for each plugin's weighted score.

import { disclosure, el, sized } from "./dom.js";
import { number } from "./format.js";

const COLOURS = 10;

/**
 * Return the legend, the note on any tie for first place, and the row drawer for a ranking,
 * which is the best of `feasible` nodes, best first.
 */
export function scoreChart(ranking, feasible) {
  const [best] = ranking;
  const tied = ranking.filter((row) => row.score === best.score).length;
  const names = Object.keys(best.plugins);
  // A plugin that gives every node the same score decides nothing, so it gets no colour.
  const differs = (name) => ranking.some((row) => row.plugins[name] !== best.plugins[name]);
  const deciding = names.filter(ranking.length > 1 ? differs : (name) => best.plugins[name]);
  const level = names.filter((name) => !deciding.includes(name));
  const order = [...level, ...deciding];
  const colour = (name) =>
    level.includes(name) ? "level" : `c${deciding.indexOf(name) % COLOURS}`;
  const swatch = (name) => el(`i.swatch.${colour(name)}`);
  const longest = ranking.reduce((most, row) => Math.max(most, row.score), 1);

  const segment = (name, score) =>
    score > 0 && sized(el(`i.${colour(name)}`, { title: `${name}: ${score}` }), score / longest);

  const line = (row, name) => {
    const gap = row.plugins[name] - best.plugins[name];
    const compared = gap ? `${Math.abs(gap)} ${gap > 0 ? "more" : "less"} than ${best.node}` : "";
    return el("tr", {},
      el("th", { scope: "row" }, swatch(name), name),
      el("td.figure", {}, row.plugins[name]),
      el("td.quiet", {}, compared));
  };

  const drawRow = (row) =>
    disclosure("details.score", [
      el("span.node", {},
        el("span.name", {}, row.node),
        tied > 1 && row.score === best.score && [" ", el("span.tag", {}, "tie")]),
      el("span.bar", { "aria-hidden": true },
        order.map((name) => segment(name, row.plugins[name]))),
      el("span.figure", {}, number(row.score)),
    ], () => el("table", {},
      el("tbody", {}, [...deciding, ...level].map((name) => line(row, name)))));

  const legend = el("ul.legend", {},
    deciding.map((name) => el("li", {}, swatch(name), name)),
    level.some((name) => best.plugins[name]) &&
      el("li.quiet", {}, el("i.swatch.level"), "The same on all of these nodes"));
  const mayBeMore = tied === ranking.length && feasible > tied;
  const tie = tied > 1 && el("p.tie", {},
    `${mayBeMore ? "At least " : ""}${number(tied)} nodes tie for the best score, `,
    `${number(best.score)}. Moorage takes the first by name, ${best.node}; `,
    "kube-scheduler takes one of them at random.");
  return { legend, tie, draw: (rows) => rows.map(drawRow) };
}
