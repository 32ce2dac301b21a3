// All content is built here. Strings become text nodes, so a name is never read as markup.

import { count } from "./format.js";

const MOST_LISTED = 60;

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** Make an element from "tag.class.class", its attributes, and children. `onx` is a listener. */
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
}

/** Rewriting a live region with the same words would have a screen reader repeat them. */
export function fillIfChanged(element, ...children) {
  const next = el("div", {}, children);
  if (next.textContent !== element.textContent) element.replaceChildren(...next.childNodes);
}

/** Redraw a list without sending the keyboard's focus back to the top of the page. */
export function keepingFocus(element, redraw) {
  const stops = () => [...element.querySelectorAll("summary, button")];
  const focused = stops().indexOf(document.activeElement);
  redraw();
  stops()[focused]?.focus({ preventScroll: true });
}

/** The items of a list for the first rows, and a last one that counts the rest. */
export function someOf(rows, draw, advice = ": search to find one") {
  const rest = rows.length - MOST_LISTED;
  return [
    rows.slice(0, MOST_LISTED).map(draw),
    rest > 0 && el("li.quiet", {}, `and ${count(rest, "other")}${advice}`),
  ];
}

/** A row that opens. Its body is built on first use, which keeps the document small. */
export function disclosure(selector, summary, body) {
  const details = el(selector, {}, el("summary", {}, summary));
  details.addEventListener("toggle", () => details.append(...present([body()])), { once: true });
  return details;
}

/** The Content-Security-Policy forbids a style attribute, but not this. */
export function sized(element, fraction) {
  element.style.width = `${100 * Math.min(1, Math.max(0, fraction))}%`;
  return element;
}
