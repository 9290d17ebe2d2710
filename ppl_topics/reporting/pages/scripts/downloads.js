// Tables as CSV, figures as SVG and PNG, and text for the clipboard.

const FORMULA = /^(?:[\t\r\n]|\s*[-=+@＝＋－＠])/;
const [PNG_SCALE, LONGEST_PNG_SIDE] = [3, 16000];

function save(blob, about, suffix) {
  const name = about.toLowerCase().replaceAll("'", "").replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 80).replace(/^-|-$/g, "");
  const link = html("a", { href: URL.createObjectURL(blob), download: `${name}.${suffix}` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

const topicText = (id) => DATA.topics[id].label + doubtfulSuffix(id);
const listed = (values) => (values.some(Array.isArray) ? values.map(listed).join("; ") : values.join(", "));

// A spreadsheet takes a cell with a leading apostrophe as text. All text is quoted, or one that is
// set to another separator could split a formula off.
function csvCell(value) {
  const cell = Array.isArray(value) ? listed(value) : value;
  if (typeof cell !== "string") return cell ?? "";
  return `"${FORMULA.test(cell) ? "'" : ""}${cell.replaceAll('"', '""')}"`;
}

// `read` gives {columns, rows}. The first character tells Excel that the file is UTF-8.
function csvButton(about, read, text = "CSV") {
  const download = () => {
    const { columns, rows } = read();
    const lines = [columns, ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`);
    save(new Blob(["\ufeff", ...lines], { type: "text/csv" }), about, "csv");
  };
  return html("div", { class: "buttons" }, button(text, `${text}: ${about}`, download));
}

// A cell's values, each with its column's name. A topic gives its id and its label.
function readCell(cell, heading) {
  const [numbers, link] = [all("data", cell), cell.querySelector(':scope > a[href^="#topic-"]:only-child')];
  if (numbers.length) return numbers.map(({ value, dataset: { part } }) => [part ? `${heading}: ${part}` : heading, value ? Number(value) : null]);
  if (link) return [[heading, Number(link.hash.slice(7))], [`${heading}: label`, topicText(Number(link.hash.slice(7)))]];
  const copy = cell.cloneNode(true);
  for (const extra of all(".sign, .note", copy)) extra.remove();
  for (const gap of all("br", copy)) gap.replaceWith(" ");
  return [[heading, copy.textContent.trim()]];
}

// So a download cannot have other columns or numbers than the page.
function readTable(table) {
  const headings = all("thead th", table).map((cell) => cell.textContent);
  const rows = all("tbody tr", table).map((row) => [...row.cells].flatMap((cell, i) => readCell(cell, headings[i])));
  return { columns: rows[0]?.map(([name]) => name) ?? headings, rows: rows.map((row) => row.map(([, value]) => value)) };
}

async function asPng(source) {
  const image = html("img", { src: `data:image/svg+xml,${encodeURIComponent(source)}` });
  await image.decode();
  const factor = Math.min(PNG_SCALE, LONGEST_PNG_SIDE / image.height);
  const canvas = html("canvas", { width: Math.round(factor * image.width), height: Math.round(factor * image.height) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((done) => canvas.toBlob(done));
}

function pictureButtons(about, draw) {
  const source = () => new XMLSerializer().serializeToString(draw());
  return html(
    "div",
    { class: "buttons" },
    button("SVG", `SVG: ${about}`, () => save(new Blob([source()], { type: "image/svg+xml" }), about, "svg")),
    button("PNG", `PNG: ${about}`, async () => save(await asPng(source()), about, "png")),
  );
}

// Where the browser keeps the clipboard to itself, the text is left selected.
async function copy(pieces, pressed) {
  try {
    await navigator.clipboard.writeText(pieces.map((piece) => piece.textContent).join("\n\n"));
    pressed.textContent = "Copied";
  } catch {
    getSelection().setBaseAndExtent(pieces[0], 0, pieces.at(-1), pieces.at(-1).childNodes.length);
    pressed.textContent = "Selected: now copy it";
  }
  pressed.addEventListener("blur", () => (pressed.textContent = "Copy"), { once: true });
}

function startDownloads() {
  for (const table of all("table")) table.after(csvButton(table.ariaLabel, () => readTable(table)));
  for (const holder of all("[data-table]")) {
    const { table, only, label: about, button: text } = holder.dataset;
    const { columns, rows } = DATA.tables[table];
    const read = () => ({ columns, rows: only ? rows.filter((row) => row[0] === Number(only)) : rows });
    holder.append(csvButton(about, read, text));
  }
  for (const holder of all("[data-copy]")) {
    const pieces = [...holder.children];
    holder.append(html("div", { class: "buttons" }, button("Copy", `Copy ${holder.dataset.copy}`, (pressed) => copy(pieces, pressed))));
  }
}
