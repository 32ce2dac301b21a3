// Bars for what pods request of a resource, out of what can be allocated.

import { el, sized } from "./dom.js";
import { share } from "./format.js";

export const USUAL = ["cpu", "memory", "pods"];
const NEARLY_FULL = 0.85;

/** Real nodes list several resources that nothing asks for, such as each size of huge page. */
export function resourcesIn(requests) {
  const used = requests.flatMap((each) => Object.keys(each).filter((name) => each[name]));
  return [...new Set([...USUAL, ...[...new Set(used)].sort()])];
}

export const percent = (requested, allocatable) =>
  allocatable ? `${Math.round((100 * requested) / allocatable)}%` : "–";

export function bar(requested, allocatable) {
  const fraction = requested / (allocatable || 1);
  const tone = fraction > 1 ? "over" : fraction >= NEARLY_FULL ? "high" : "c0";
  return el("span.bar", { "aria-hidden": true }, sized(el(`i.${tone}`), fraction));
}

export function meter(resource, requested = 0, allocatable = 0) {
  if (!requested && !allocatable) return el("span.quiet.absent", {}, "–");
  return el("div.meter", {},
    bar(requested, allocatable), el("span", {}, share(resource, requested, allocatable)));
}
