// Any topic in any groups. The numbers are those of Effects.table and Effects.contrast.

const MOST_DIFFERENCES_DRAWN = 20;
const TOPIC_COLUMNS = ["Topic", "Topic: label"];

const estimateColumns = (name) => [name, `${INTERVAL}: lower`, `${INTERVAL}: upper`];
const topicCells = (id) => [id, topicText(id)];
const asFields = ([mean, lower, upper]) => ({ mean, lower, upper });
const named = (text) => html("bdi", {}, text);

function unpack(text) {
  return new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
}

function estimator(column) {
  const [proportions, unbounded, reaches] = [column.proportions, column.unbounded, column.reaches].map(unpack);
  const topics = DATA.topics.length;
  const read = (values, topic, group) => range(3).map((end) => values[3 * (group * topics + topic) + end]).map((x) => (Number.isNaN(x) ? null : x));
  const pooled = (topic, members) =>
    sum(members.map((group) => column.shares[group] * unbounded[3 * (group * topics + topic)])) / sum(members.map((group) => column.shares[group]));
  return {
    pooled,
    proportion: (topic, group) => read(proportions, topic, group),
    unbounded: (topic, group) => read(unbounded, topic, group),
    // `rival` is a place in column.rivals, or one past them for all the other groups.
    difference(topic, { first, second, rival }) {
      const reach = reaches[(first * (column.rivals.length + 1) + rival) * topics + topic];
      const mean = pooled(topic, [first]) - pooled(topic, second);
      return Number.isNaN(reach) ? [mean, null, null] : [mean, mean - reach, mean + reach];
    },
  };
}

// `by` is {by, labels, positions}, with an estimate for each label.
function curvePanel(topic, { by, positions }, estimates, y = {}) {
  const placed = range(positions.length).filter((i) => positions[i] !== null);
  const [x, [mean, lower, upper]] = [placed.map((i) => positions[i]), range(3).map((end) => placed.map((i) => estimates[i][end]))];
  const layers = [{ mark: "band", x, lower, upper }, { mark: "line", x, y: mean }];
  if ([...mean, ...lower].some((value) => value < 0)) layers.push({ mark: "guide", x: [Math.min(...x), Math.max(...x)], y: [0, 0] });
  if (x.length < 40) layers.push({ mark: "points", x, y: mean });
  return { title: topicLabel(topic), topic, x: { label: by, plain: true }, y: { percent: true, zero: true, ...y }, layers };
}

function proportionFigure(topic, by, estimates, quantity, strong = []) {
  if (by.positions) return { kind: "panels", panels: [curvePanel(topic, by, estimates, { label: quantity })], height: 280, widest: 760 };
  const rows = by.labels.map((text, i) => ({ label: text, strong: strong.includes(i), ...asFields(estimates[i]) }));
  return { kind: "rows", title: topicLabel(topic) + doubtfulSuffix(topic), x: { label: `${quantity}, by ${by.by}`, percent: true, zero: true }, rows };
}

const largestFirst = (estimates) => range(estimates.length).sort((a, b) => Math.abs(estimates[b][0]) - Math.abs(estimates[a][0]));

function changesFigure(title, estimates) {
  const topics = largestFirst(estimates).slice(0, MOST_DIFFERENCES_DRAWN).sort((a, b) => estimates[b][0] - estimates[a][0]);
  const rows = topics.map((topic) => ({ label: topicLabel(topic), topic, ...asFields(estimates[topic]) }));
  return { kind: "rows", title, x: { label: "Percentage points", points: true }, guide: 0, rows };
}

// `changes` maps a heading to an estimate for each topic.
function changesTable(caption, changes) {
  const [headings, lists] = [Object.keys(changes), Object.values(changes)];
  const topics = largestFirst(lists[0]);
  const rows = topics.map((id) => [topicLink(id), ...lists.flatMap((own) => [datum(own[id][0], points), ends(own[id], points)])]);
  const intervalOf = (name) => (headings.length > 1 ? `${name}, ${INTERVAL}` : INTERVAL);
  return numberTable(`${caption}, in percentage points`, ["Topic", ...headings.flatMap((name) => [name, intervalOf(name)])], rows);
}

function change(estimate) {
  const [mean, lower, upper] = estimate;
  const interval = lower === null ? "no interval: see the note below" : [`${INTERVAL} `, ends(estimate, points), lower <= 0 && upper >= 0 && ", which includes zero"];
  return [html("strong", {}, `${points(mean)} points`), " (", interval, ")"];
}

function topicHeading(id) {
  const { doubtful, otherwise } = DATA.topics[id];
  return html("p", {}, topicLink(id), doubtful && [" ", html("span", { class: "note" }, otherwise)]);
}

function startColumn(block) {
  const number = block.dataset.column;
  const column = DATA.groups[number];
  const [estimate, groups, topics] = [estimator(column), range(column.labels.length), range(DATA.topics.length)];
  const of = (read) => topics.map((topic) => groups.map((group) => read(topic, group)));
  const means = of(estimate.proportion);
  const drawn = column.positions ? of(estimate.unbounded) : means;
  const fill = (selector, ...content) => block.querySelector(selector)?.replaceChildren(...content.filter(Boolean));
  const everyMean = () => ({
    columns: [...TOPIC_COLUMNS, "Group", "Documents", ...estimateColumns("Proportion")],
    rows: topics.flatMap((id) => groups.map((group) => [...topicCells(id), column.labels[group], column.sizes[group], ...drawn[id][group]])),
  });
  const readPair = () => [chosen(`first${number}`), chosen(`second${number}`)];

  function sides(one, other) {
    if (one === other) return null;
    const [first, isRest] = [Number(one), other === "rest"];
    const second = isRest ? groups.filter((group) => group !== first) : [Number(other)];
    const rival = isRest ? column.rivals.length : column.rivals.indexOf(second[0]);
    return { first, second, rival, names: [column.labels[first], isRest ? "all the others" : column.labels[other]] };
  }

  function difference(topic, pair) {
    if (!pair) return html("p", {}, groups.length > 1 ? "Choose two different groups." : "There is only one group.");
    const side = (members, name) => [named(name), ` (${signed(percent(estimate.pooled(topic, members)))})`];
    const found = change(estimate.difference(topic, pair));
    return html("p", { class: "difference" }, side([pair.first], pair.names[0]), " minus ", side(pair.second, pair.names[1]), ": ", found, ".");
  }

  function showTopic(id, one, other) {
    const [topic, pair] = [Number(id), sides(one, other)];
    const trend = column.trend && html("p", { class: "trend" }, "Straight-line trend per ", named(column.unit), ": ", change(column.trend[topic]), ".");
    fill(".answer", topicHeading(topic), difference(topic, pair), trend);
    setFigure(`group-${number}`, proportionFigure(topic, column, drawn[topic], "Proportion", [one, other].map(Number)));
    const about = `Topic ${topic} by ${column.by}`;
    const rows = groups.map((group) => [named(column.labels[group]), datum(column.sizes[group], (size) => size.toLocaleString("en")), datum(means[topic][group][0], percent), ends(means[topic][group], percent)]);
    fill(".means", ...numberTable(about, ["Group", "Documents", "Proportion", INTERVAL], rows));
  }

  function showEveryTopic(one, other) {
    const pair = sides(one, other);
    const figure = block.querySelector(`[data-figure="differences-${number}"]`);
    if (figure) figure.hidden = !pair;
    if (!pair) return fill(".differences", difference(0, pair));
    const [found, about] = [topics.map((topic) => estimate.difference(topic, pair)), pair.names.join(" minus ")];
    setFigure(`differences-${number}`, changesFigure(about, found));
    fill(".differences", ...changesTable(about, { Difference: found, ...(column.trend && { [`Trend per ${column.unit}`]: column.trend }) }));
  }

  const overview = column.positions
    ? { kind: "panels", panels: topics.map((topic) => curvePanel(topic, column, drawn[topic])), height: 160 }
    : { kind: "map", title: `Proportion by ${column.by}, in per cent`, percent: true, columns: column.labels, values: means.map((own) => own.map(([mean]) => mean)) };
  setFigure(`overview-${number}`, overview);
  block.querySelector(`[data-figure="overview-${number}"] .buttons`).append(csvButton(`Every topic by ${column.by}`, everyMean).firstChild);
  watch(() => [chosen("topic"), ...readPair()], showTopic);
  watch(readPair, showEveryTopic);
}
