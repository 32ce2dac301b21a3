// Numbers, amounts and times as people read them.

export const number = (value, digits = 0) =>
  value.toLocaleString("en", { maximumFractionDigits: digits });

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const listed = (texts) => new Intl.ListFormat("en-GB").format(texts);

const BYTES = /^(memory|ephemeral-storage|hugepages-.*)$/;
const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

/** "3.5 / 8", with both amounts in the unit that suits the larger. */
export function share(resource, part, whole) {
  const both = (unit) => `${number(part / unit, 2)} / ${number(whole / unit, 2)}`;
  if (!BYTES.test(resource)) return both(resource === "cpu" ? 1000 : 1);
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log2(Math.max(part, whole, 1)) / 10));
  return `${both(1024 ** power)} ${UNITS[power]}`;
}

export function ago(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  for (const [size, unit] of [[86400, "day"], [3600, "hour"], [60, "minute"], [1, "second"]]) {
    if (seconds >= size) return `${count(Math.floor(seconds / size), unit)} ago`;
  }
  return "just now";
}

export function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return today ? date.toLocaleTimeString() : date.toLocaleString();
}
