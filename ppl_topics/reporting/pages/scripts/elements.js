// The page's data, and the making of elements. Users' text only ever goes into text nodes.

const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const range = (length) => Array.from({ length }, (_, i) => i);
const sum = (values) => values.reduce((total, value) => total + value, 0);

const DATA = JSON.parse(byId("data").textContent);
const INTERVAL = `${Math.round(100 * DATA.probability)}% interval`;
const NOT_IN_XML = /[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]/gu;

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

function svg(tag, attributes = {}, ...children) {
  const legal = children.map((x) => (typeof x === "string" ? x.replace(NOT_IN_XML, "\ufffd") : x));
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, legal);
}

function button(text, label, action) {
  const element = html("button", { type: "button", "aria-label": label }, text);
  element.addEventListener("click", () => action(element));
  return element;
}

const signed = (text) => text.replace("-", "−");
const percent = (share) => `${(100 * share).toFixed(2)}%`;

// In percentage points, with at least two significant digits.
function points(share) {
  const value = 100 * share;
  const digits = value ? Math.min(Math.max(2, 1 - Math.floor(Math.log10(Math.abs(value)))), 12) : 2;
  return (value > 0 ? "+" : "") + signed(value.toFixed(digits));
}

// An estimate is [mean, lower, upper]. Its ends are null if it has no interval.
function ends([, lower, upper], format) {
  return [datum(lower, format, "lower"), html("span", { hidden: lower == null ? "" : null }, " to ", datum(upper, format, "upper"))];
}

// In a table, each of these is a column of its download, unrounded.
function datum(value, format, part) {
  return html("data", { value: value == null ? "" : Number(value.toPrecision(7)), "data-part": part }, value == null ? "–" : format(value));
}

function topicLabel(id) {
  const topic = DATA.topics[id];
  return `${id} ${topic.label}`;
}

function topicLink(id) {
  const { label, doubtful, otherwise } = DATA.topics[id];
  const mark = doubtful && [" ", html("small", { class: "doubtful", title: otherwise }, "doubtful")];
  return html("a", { href: `#topic-${id}` }, html("b", {}, id), " ", html("bdi", {}, label), mark);
}

// On a narrow screen the stylesheet shows each cell's heading above it.
function labelCells(table) {
  const headings = all("thead th", table).map((cell) => cell.textContent);
  for (const cell of all("td", table)) cell.dataset.heading = headings[cell.cellIndex];
  return table;
}

// A table and its download. The first column names the rows, and the others hold numbers.
function numberTable(caption, headings, rows) {
  const heading = (text, i) => html("th", { scope: "col", class: i ? "n" : null }, text);
  const cell = (value, i) => (i ? html("td", { class: "n" }, value) : html("th", { scope: "row" }, value));
  const body = rows.map((row) => html("tr", {}, row.map(cell)));
  const head = html("thead", {}, html("tr", {}, headings.map(heading)));
  const table = labelCells(html("table", {}, html("caption", {}, caption), head, html("tbody", {}, body)));
  return [table, csvButton(caption, () => readTable(table))];
}
