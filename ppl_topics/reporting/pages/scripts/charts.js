// Three kinds of figure: panels of curves and points, rows of intervals, and a map of numbers.

const DASHED = { "stroke-dasharray": "4 3" };
const PANEL_WIDTH = 290;
const MOST_MAP_ROWS = 32;

const polyline = (pairs) => pairs.map(([x, y], i) => `${i ? "L" : "M"}${x} ${y}`).join("");
const dot = (cx, cy, colour, hollow) => svg("circle", { cx, cy, r: 3, fill: hollow ? "#fff" : colour, stroke: colour, "stroke-width": 1.4 });
const crowds = (p, q) => p.label && Math.abs(p.x - q.x) < 28 && Math.abs(p.y - q.y) < 11;

// Each takes a layer's points, {x, y, lower, upper, label}, in pixels.
const MARKS = {
  line: (own, stroke) => svg("path", { d: polyline(own.map((p) => [p.x, p.y])), stroke, fill: "none", "stroke-width": 1.3 }),
  guide: (own) => svg("path", { d: polyline(own.map((p) => [p.x, p.y])), stroke: MUTED, fill: "none", ...DASHED }),
  band: (own, fill) => {
    const outline = [...own.map((p) => [p.x, p.upper]), ...own.map((p) => [p.x, p.lower]).reverse()];
    return svg("path", { d: polyline(outline), fill, opacity: 0.3 });
  },
  ranges: (own, stroke) => own.map((p) => line(p.x, p.lower, p.x, p.upper, stroke, { "stroke-width": 3, opacity: 0.4 })),
  cloud: (own, fill) => svg("g", { fill, "fill-opacity": 0.3 }, own.map((p) => svg("circle", { cx: p.x, cy: p.y, r: 2.5 }))),
  points: (own, fill) =>
    own.map((p, i) => [
      fill === ALARM ? svg("path", { d: `M${p.x} ${p.y - 4}l4 7h-8z`, fill }) : svg("circle", { cx: p.x, cy: p.y, r: 2.6, fill }),
      p.label && !own.slice(0, i).some((q) => crowds(q, p)) ? label(p.x + (p.late ? -6 : 6), p.y - 5, p.label, { size: 11, anchor: p.late ? "end" : null }) : null,
    ]),
};

function drawLayer(layer, x, y, middle) {
  const fields = ["y", "lower", "upper"].filter((name) => layer[name]);
  const own = range(layer.x.length)
    .filter((i) => x.holds(layer.x[i]) && fields.some((name) => y.holds(layer[name][i])))
    .map((i) => ({
      x: x.at(layer.x[i]),
      late: x.at(layer.x[i]) > middle,
      label: layer.labels?.[i],
      // A log axis has no place for 0, so a band that reaches it runs to the foot.
      ...Object.fromEntries(fields.map((name) => [name, y.holds(layer[name][i]) ? y.at(layer[name][i]) : y.foot])),
    }));
  return own.length ? MARKS[layer.mark](own, colourOf(layer.colour)) : null;
}

function bottomAxis(x, top, bottom) {
  return x.ticks.map((tick) => [
    line(x.at(tick), top, x.at(tick), bottom, GRID),
    label(x.at(tick), bottom + 14, x.format(tick), { anchor: "middle", size: 11, fill: MUTED }),
  ]);
}

// A panel is {title, topic, flagged, x, y, layers}; a layer {mark, colour, x, y, lower, upper, labels}.
function drawPanel(panel, width, height) {
  const [top, bottom, right] = [28, height - 40, width - 18];
  const heights = panel.layers.flatMap((layer) => [layer.y, layer.lower, layer.upper].flat());
  const y = { ...scale(panel.y, heights, bottom, top, 36), foot: bottom };
  const left = (panel.y.label ? 24 : 8) + Math.max(20, ...y.ticks.map((tick) => textWidth(y.format(tick), { size: 11 })));
  const x = scale(panel.x, panel.layers.flatMap((layer) => layer.x), left, right, 62);
  const suffix = panel.flagged ? ": flagged" : doubtfulSuffix(panel.topic);
  return [
    label(0, 17, panel.title, { room: right, suffix, bold: true, fill: panel.flagged ? ALARM : INK }),
    y.ticks.map((tick) => [
      line(left, y.at(tick), right, y.at(tick), GRID),
      label(left - 5, y.at(tick) + 4, y.format(tick), { anchor: "end", size: 11, fill: MUTED }),
    ]),
    bottomAxis(x, top, bottom),
    line(left, bottom, right, bottom, MUTED),
    label((left + right) / 2, bottom + 30, panel.x.label, { anchor: "middle", room: right - left + 20 }),
    panel.y.label && label(11, (top + bottom) / 2, panel.y.label, { anchor: "middle", turn: -90, room: height - 30 }),
    panel.layers.map((layer) => drawLayer(layer, x, y, (left + right) / 2)),
  ];
}

function legendPart(entries, width) {
  let [x, y] = [0, 12];
  const nodes = entries.map(({ label: text, mark, colour }) => {
    if (x && x + 26 + textWidth(text) > width) [x, y] = [0, y + 17];
    const ends = mark === "points" ? [x + 9] : [x, x + 18];
    const sample = MARKS[mark](ends.map((at) => ({ x: at, y: y - 4, lower: y + 1, upper: y - 9 })), colourOf(colour));
    const node = [sample, label(x + 23, y, text)];
    x += 40 + textWidth(text);
    return node;
  });
  return part(entries.length ? y + 6 : 0, nodes);
}

// {panels, legend, columns, height}
function drawPanels({ panels, legend = [], columns: most = 3, height = 230 }, width) {
  const columns = Math.max(1, Math.min(most, panels.length, Math.floor(width / (printing ? 210 : PANEL_WIDTH))));
  const each = Math.floor(width / columns);
  const rows = range(Math.ceil(panels.length / columns)).map((row) => {
    const own = panels.slice(row * columns, (row + 1) * columns);
    return part(height, own.map((panel, i) => svg("g", { transform: `translate(${i * each})` }, drawPanel(panel, each, height))));
  });
  return [stacked(legendPart(legend, width), rows[0]), ...rows.slice(1)];
}

// {title, x, guide, rows: [{label, topic, mean, lower, upper, ticks, strong}]}
function drawRows({ title, x: axis, guide, rows }, width) {
  const wanted = Math.max(...rows.map((row) => textWidth(row.label + doubtfulSuffix(row.topic), { bold: true }))) + 12;
  const above = width < 480 && wanted > 0.4 * width; // too narrow for labels at the side
  const [left, right, step] = [above ? 12 : Math.min(wanted, 0.45 * width), width - 18, above ? 34 : 20];
  const bottom = step * rows.length + 4;
  const x = scale(axis, rows.flatMap((row) => [row.mean, row.lower, row.upper, guide, ...(row.ticks ?? [])]), left, right, 62);
  const marks = rows.map((row, i) => {
    const [y, colour, suffix] = [step * (i + 1) - 8, colourOf(row.strong ? "ink" : 0), doubtfulSuffix(row.topic)];
    const style = { suffix, bold: row.strong };
    return [
      above ? label(0, y - 10, row.label, { room: width, ...style }) : label(left - 8, y + 4, row.label, { anchor: "end", room: left - 10, ...style }),
      row.lower != null && line(x.at(row.lower), y, x.at(row.upper), y, colour, { "stroke-width": 2 }),
      row.ticks?.map((tick) => line(x.at(tick), y - 6, x.at(tick), y + 6, colourOf(1), { "stroke-width": 2 })),
      dot(x.at(row.mean), y, colour, Boolean(suffix)),
    ];
  });
  const centre = width < 480 ? width / 2 : (left + right) / 2;
  const body = part(
    bottom + 38,
    bottomAxis(x, 0, bottom),
    guide != null && line(x.at(guide), 0, x.at(guide), bottom, MUTED, DASHED),
    marks,
    label(centre, bottom + 31, axis.label, { anchor: "middle", room: 2 * (width - centre) }),
  );
  return [stacked(titlePart(title, width), body)];
}

// {title, columns, values: a row for each topic, percent}. A map of percentages shades each row by its own largest.
function drawMap({ title, columns, values, percent: isPercent }, width) {
  const left = Math.min(0.5 * width, 270);
  const widest = Math.min(Math.max(...columns.map((name) => textWidth(name))), 130);
  const level = (widest + 8) * columns.length <= width - left;
  const [cell, top] = level ? [Math.max(widest + 8, 44), 20] : [36, widest + 12];
  const across = Math.max(1, Math.floor((width - left) / cell));
  const chunks = (length, size) => range(Math.ceil(length / size)).map((i) => range(length).slice(i * size, (i + 1) * size));
  const heading = (column, i) => {
    const place = level ? { anchor: "middle" } : { turn: -90 };
    return label(left + (i + 0.5) * cell + (level ? 0 : 4), top - 6, columns[column], { room: widest + 1, ...place });
  };
  const row = (topic, own, y) => [
    label(left - 6, y + 14, topicLabel(topic), { anchor: "end", room: left - 8, suffix: doubtfulSuffix(topic) }),
    own.map((column, i) => {
      const value = values[topic][column];
      const shade = isPercent ? value / (Math.max(...values[topic]) || 1) : value;
      const text = isPercent ? (100 * value).toFixed(1) : value.toFixed(2);
      return [
        svg("rect", { x: left + i * cell, y, width: cell - 1, height: 19, fill: COLOURS[0], "fill-opacity": (0.6 * shade ** 2).toFixed(2) }),
        label(left + (i + 0.5) * cell, y + 14, text, { anchor: "middle", size: 11 }),
      ];
    }),
  ];
  const [first, ...rest] = chunks(columns.length, across).flatMap((own) =>
    chunks(values.length, MOST_MAP_ROWS).map((topics) =>
      part(top + 20 * topics.length + 10, own.map(heading), topics.map((topic, i) => row(topic, own, top + 20 * i))),
    ),
  );
  return [stacked(titlePart(title, width), first), ...rest];
}
