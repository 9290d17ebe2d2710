// What every drawing shares: colours, text that fits, and scales with their ticks.
// Styles are attributes, so that a downloaded figure looks the same without the page.

// Okabe and Ito's palette, as in the Matplotlib plots.
const COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#B8A900"];
const [INK, MUTED, GRID, ALARM] = ["#1b2127", "#56606a", "#e3e7eb", "#B34700"];
const FONT = "Helvetica, Arial, sans-serif";
const ruler = document.createElement("canvas").getContext("2d");

const colourOf = (key = 0) => ({ ink: INK, alarm: ALARM })[key] ?? COLOURS[key % COLOURS.length];
const rounded = (pixels) => Math.round(10 * pixels) / 10;

function textWidth(text, { size = 12, bold = false } = {}) {
  ruler.font = `${bold ? "bold " : ""}${size}px ${FONT}`;
  return ruler.measureText(text).width;
}

function clipped(text, room, style) {
  const letters = [...text.replace(/\s+/g, " ")];
  if (textWidth(letters.join(""), style) <= room) return letters.join("");
  letters.length = Math.max(Math.min(letters.length, Math.ceil(room / 3)), 1);
  while (letters.length > 1 && textWidth(`${letters.join("")}…`, style) > room) letters.pop();
  return `${letters.join("")}…`;
}

function wrapped(text, room, style) {
  const lines = [];
  for (const word of text.split(/\s+/)) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length && textWidth(longer, style) <= room) lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  return lines;
}

// `suffix` is never cut off.
function label(x, y, text, { room = Infinity, anchor, fill = INK, suffix = "", turn, ...style } = {}) {
  const shown = room < Infinity ? clipped(text, room - textWidth(suffix, style), style) : text;
  const attributes = {
    x: rounded(x),
    y: rounded(y),
    fill,
    "text-anchor": anchor,
    "font-size": style.size,
    "font-weight": style.bold ? "bold" : null,
    transform: turn && `rotate(${turn} ${rounded(x)} ${rounded(y)})`,
  };
  return svg("text", attributes, shown + suffix, shown !== text && svg("title", {}, text));
}

const doubtfulSuffix = (id) => (DATA.topics?.[id]?.doubtful ? " (doubtful)" : "");

function line(x1, y1, x2, y2, stroke, more = {}) {
  return svg("path", { d: `M${rounded(x1)} ${rounded(y1)}L${rounded(x2)} ${rounded(y2)}`, stroke, ...more });
}

// A figure is a list of parts, one above another. A printer may break the page between them.
const part = (height, ...nodes) => ({ height: Math.ceil(height), nodes });

function titlePart(title, width) {
  const style = { size: 13, bold: true };
  const lines = title ? wrapped(title, width, style) : [];
  return part(17 * lines.length + 4, lines.map((text, i) => label(0, 14 + 17 * i, text, { room: width, ...style })));
}

function stacked(...parts) {
  let top = 0;
  const groups = parts.map(({ height, nodes }) => svg("g", { transform: `translate(0 ${(top += height) - height})` }, nodes));
  return part(top, groups);
}

function evenTicks(low, high, count) {
  const least = (high - low) / count;
  const step = [1, 2, 5, 10].map((x) => x * 10 ** Math.floor(Math.log10(least))).find((x) => x >= least);
  const first = Math.ceil(low / step);
  const ticks = range(Math.floor(high / step) - first + 1).map((i) => (first + i) * step);
  return ticks.length >= 3 || count > 20 ? ticks : evenTicks(low, high, count + 1);
}

function logTicks(low, high, count) {
  if (high < 8 * low) return evenTicks(low, high, count);
  const first = Math.floor(Math.log10(low));
  const powers = range(Math.ceil(Math.log10(high)) - first + 1).map((i) => 10 ** (first + i));
  const inside = (steps) => powers.flatMap((x) => steps.map((step) => step * x)).filter((x) => low <= x && x <= high);
  return [[1, 2, 5], [1, 3]].map(inside).find((ticks) => ticks.length <= count + 1) ?? inside([1]);
}

// An axis is {label, log, zero, percent, points, plain, ticks}. `plain` leaves the comma out of 1990.
function scale(axis, values, start, end, spacing) {
  const holds = (value) => Number.isFinite(value) && (!axis.log || value > 0);
  const [there, back] = axis.log ? [Math.log, Math.exp] : [(x) => x, (x) => x];
  const known = values.concat(axis.zero ? [0] : []).filter(holds).map(there);
  let [low, high] = known.length ? [Math.min(...known), Math.max(...known)] : [0, 1];
  const margin = 0.05 * (high - low || Math.abs(high) || 1);
  [low, high] = [axis.zero && low === 0 ? 0 : low - margin, high + margin];
  const count = Math.max(3, Math.floor(Math.abs(end - start) / spacing));
  const format = (value) => {
    const shown = value * (axis.percent || axis.points ? 100 : 1);
    const text = (shown + 0).toLocaleString("en", { maximumSignificantDigits: 7, useGrouping: !axis.plain });
    return signed(text) + (axis.percent ? "%" : "");
  };
  return {
    holds,
    format,
    at: (value) => rounded(start + ((there(value) - low) / (high - low)) * (end - start)),
    ticks: axis.ticks ?? (axis.log ? logTicks : evenTicks)(back(low), back(high), count),
  };
}
