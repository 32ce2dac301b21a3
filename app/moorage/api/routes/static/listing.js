// A searchable list of nodes that draws one page at a time, however large the cluster.

import { el, fill } from "./dom.js";
import { count, number } from "./format.js";

/**
 * Return the element, `show(rows)`, which keeps the search and the page, and `turnTo(page)`.
 * `arrange` turns the rows that match into the items that are paged, each of which is a `noun`.
 */
export function listing({ heading, label, size, nameOf, draw, arrange = (rows) => rows, noun }) {
  let rows = [];
  let page = 0;
  const turnTo = (wanted) => {
    page = wanted;
    render();
  };
  const search = el("input", {
    type: "search",
    placeholder: "Find a node",
    "aria-label": label,
    oninput: () => turnTo(0),
  });
  const button = (text, name, step) =>
    el("button", { type: "button", "aria-label": name, onclick: () => turnTo(page + step) }, text);
  const previous = button("‹", "Previous page", -1);
  const next = button("›", "Next page", 1);
  const range = el("span.range.quiet");
  const body = el("div");

  function render() {
    const text = search.value.trim().toLowerCase();
    const found = arrange(rows.filter((row) => nameOf(row).toLowerCase().includes(text)));
    const last = Math.max(0, Math.ceil(found.length / size) - 1);
    page = Math.max(0, Math.min(page, last));
    const start = page * size;
    const shown = found.slice(start, start + size);
    const total = noun ? count(found.length, noun) : number(found.length);
    const span = `${number(start + 1)}–${number(start + shown.length)}`;
    range.textContent = last ? `${span} of ${total}` : "";
    previous.hidden = next.hidden = !last;
    // A button that is really disabled would drop the keyboard's focus.
    previous.ariaDisabled = page === 0;
    next.ariaDisabled = page === last;
    const nothing = text ? "No node matches." : "There are no nodes.";
    fill(body, shown.length ? draw(shown) : el("p.empty", {}, nothing));
  }

  const controls = el("div.controls.spread", {}, heading, range, previous, next, search);
  return {
    element: el("div", {}, controls, body),
    turnTo,
    show(given) {
      rows = given;
      render();
    },
  };
}
