// Searchable lists that draw one page at a time, however large the cluster.

import { el, fill, keepingFocus } from "./dom.js";
import { count, number } from "./format.js";

/** Return lists of the rows that have equal keys, the longest first. */
export function groupedBy(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = JSON.stringify(keyOf(row));
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(row);
  }
  return [...groups.values()].sort((a, b) => b.length - a.length);
}

/** Return how many rows have each key. */
export function countedBy(rows, keyOf) {
  const counts = new Map();
  for (const key of rows.map(keyOf)) counts.set(key, (counts.get(key) ?? 0) + 1);
  return counts;
}

export const lastPage = (total, size) => Math.max(0, Math.ceil(total / size) - 1);

/** Return the controls that call `turnTo(page)`, and `show(page, total)`, which updates them. */
export function pager({ size, noun, turnTo }) {
  let current = 0;
  const button = (text, name, step) =>
    el("button", {
      type: "button",
      "aria-label": name,
      onclick: ({ target }) => target.ariaDisabled === "true" || turnTo(current + step),
    }, text);
  const previous = button("‹", "Previous page", -1);
  const next = button("›", "Next page", 1);
  const range = el("span.quiet");
  const element = el("span.pager", { hidden: "" }, range, previous, next);
  return {
    element,
    show(page, total) {
      const last = lastPage(total, size);
      const span = `${number(page * size + 1)}–${number(Math.min(total, (page + 1) * size))}`;
      current = page;
      range.textContent = `${span} of ${noun ? count(total, noun) : number(total)}`;
      element.hidden = !last;
      // A button that is really disabled would drop the keyboard's focus.
      previous.ariaDisabled = page === 0;
      next.ariaDisabled = page === last;
    },
  };
}

/**
 * Return the element, `show(rows)`, which keeps the search and the page, and `turnTo(page)`.
 * The search finds a `subject` by `nameOf`. `arrange` turns the rows that match into the items
 * that are paged, each of which is a `noun`.
 */
export function listing({ heading, subject, label, size, nameOf, draw, arrange, noun }) {
  let rows = [];
  let page = 0;
  const turnTo = (wanted) => {
    page = wanted;
    render();
  };
  const search = el("input", {
    type: "search",
    placeholder: `Find a ${subject}`,
    "aria-label": label,
    oninput: () => turnTo(0),
  });
  const pages = pager({ size, noun, turnTo });
  const body = el("div");

  function render() {
    const text = search.value.trim().toLowerCase();
    const matching = rows.filter((row) => nameOf(row).toLowerCase().includes(text));
    const found = arrange?.(matching) ?? matching;
    page = Math.min(page, lastPage(found.length, size));
    pages.show(page, found.length);
    search.hidden = rows.length < 2 && !text;
    const shown = found.slice(page * size, (page + 1) * size);
    const nothing = text ? `No ${subject} matches.` : `There is no ${subject}.`;
    keepingFocus(body, () => fill(body, shown.length ? draw(shown) : el("p.empty", {}, nothing)));
  }

  const controls = el("div.controls.spread", {}, heading, pages.element, search);
  return {
    element: el("div", {}, controls, body),
    turnTo,
    show(given) {
      rows = given;
      render();
    },
  };
}
