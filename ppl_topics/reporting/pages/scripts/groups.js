// Any topic in any groups. The numbers are those of Effects.table and Effects.contrast.

const MOST_DIFFERENCES_DRAWN = 20;
const ESTIMATE_COLUMNS = ["mean", "lower", "upper"];
const TOPIC_COLUMNS = ["topic", "label", "unstable"];

const topicCells = (id) => [id, DATA.topics[id].label, DATA.topics[id].unstable];
const asFields = ([mean, lower, upper]) => ({ mean, lower, upper });
const named = (text) => html("bdi", {}, text);

function unpack(text) {
  return new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
}

function estimator(column) {
  const [proportions, means, reaches] = [column.proportions, column.means, column.reaches].map(unpack);
  const topics = DATA.topics.length;
  const pooled = (topic, members) =>
    sum(members.map((group) => column.shares[group] * means[group * topics + topic])) / sum(members.map((group) => column.shares[group]));

  // The proportion in the groups `first`. Given `second`, one group's less that in another, or in all the others.
  return (topic, first, second) => {
    if (!second && first.length > 1) return [pooled(topic, first), null, null];
    if (!second) return range(3).map((end) => proportions[3 * (first[0] * topics + topic) + end]).map((x) => (Number.isNaN(x) ? null : x));
    const [low, high] = [first[0], second.length > 1 ? first[0] : second[0]].sort((a, b) => a - b);
    const reach = reaches[((high * (high + 1)) / 2 + low) * topics + topic];
    const mean = pooled(topic, first) - pooled(topic, second);
    return Number.isNaN(reach) ? [mean, null, null] : [mean, mean - reach, mean + reach];
  };
}

// `by` is {by, labels, positions}, with an estimate for each label.
function curvePanel(topic, { by, positions }, estimates, y = {}) {
  const placed = range(positions.length).filter((i) => positions[i] !== null);
  const [x, [mean, lower, upper]] = [placed.map((i) => positions[i]), range(3).map((end) => placed.map((i) => estimates[i][end]))];
  const layers = [{ mark: "band", x, lower, upper }, { mark: "line", x, y: mean }];
  if (x.length < 40) layers.push({ mark: "points", x, y: mean });
  return { title: topicLabel(topic), topic, x: { label: by, plain: true }, y: { percent: true, zero: true, ...y }, layers };
}

function proportionFigure(topic, by, estimates, quantity, strong = []) {
  if (by.positions) return { kind: "panels", panels: [curvePanel(topic, by, estimates, { label: quantity })], height: 280, widest: 760 };
  const rows = by.labels.map((text, i) => ({ label: text, strong: strong.includes(i), ...asFields(estimates[i]) }));
  return { kind: "rows", title: topicLabel(topic) + unstableSuffix(topic), x: { label: `${quantity}, by ${by.by}`, percent: true, zero: true }, rows };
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
  const rows = topics.map((id) => [topicLink(id), ...lists.flatMap((own) => [points(own[id][0]), ends(own[id], points)])]);
  const read = () => ({
    columns: [...TOPIC_COLUMNS, ...headings.map((name) => name.split(" ")[0].toLowerCase()).flatMap((name) => [name, `${name}_lower`, `${name}_upper`])],
    rows: range(topics.length).map((id) => [...topicCells(id), ...lists.flatMap((own) => own[id])]),
  });
  const table = numberTable(`${caption}, in percentage points`, ["Topic", ...headings.flatMap((name) => [name, INTERVAL])], rows);
  return [table, csvButton(caption, read)];
}

function change(estimate) {
  const [mean, lower, upper] = estimate;
  const interval = lower === null ? "this fit gives no interval" : `${INTERVAL} ${ends(estimate, points)}${lower <= 0 && upper >= 0 ? ", which includes zero" : ""}`;
  return [html("strong", {}, `${points(mean)} points`), ` (${interval})`];
}

function topicHeading(id) {
  const { unstable, otherwise } = DATA.topics[id];
  return html("p", {}, topicLink(id), unstable && [" ", html("span", { class: "note" }, otherwise)]);
}

function startColumn(block) {
  const number = block.dataset.column;
  const column = DATA.groups[number];
  const [estimate, groups, topics] = [estimator(column), range(column.labels.length), range(DATA.topics.length)];
  const means = topics.map((topic) => groups.map((group) => estimate(topic, [group])));
  const fill = (selector, ...content) => block.querySelector(selector)?.replaceChildren(...content.filter(Boolean));
  const meansOf = (own) => () => ({
    columns: [...TOPIC_COLUMNS, "group", "documents", ...ESTIMATE_COLUMNS],
    rows: own.flatMap((id) => groups.map((group) => [...topicCells(id), column.labels[group], column.sizes[group], ...means[id][group]])),
  });
  const readPair = () => [chosen(`first${number}`), chosen(`second${number}`)];

  function sides(one, other) {
    if (one === other) return null;
    const [first, isRest] = [Number(one), other === "rest"];
    const second = isRest ? groups.filter((group) => group !== first) : [Number(other)];
    return { first: [first], second, names: [column.labels[first], isRest ? "all the others" : column.labels[other]] };
  }

  function difference(topic, pair) {
    if (!pair) return html("p", {}, groups.length > 1 ? "Choose two different groups." : "There is only one group.");
    const side = (members, name) => [named(name), ` (${percent(estimate(topic, members)[0])})`];
    const found = change(estimate(topic, pair.first, pair.second));
    return html("p", { class: "difference" }, side(pair.first, pair.names[0]), " minus ", side(pair.second, pair.names[1]), ": ", found, ".");
  }

  function showTopic(id, one, other) {
    const [topic, pair] = [Number(id), sides(one, other)];
    const trend = column.trend && html("p", { class: "trend" }, "Straight-line trend per ", named(column.unit), ": ", change(column.trend[topic]), ".");
    fill(".answer", topicHeading(topic), difference(topic, pair), trend);
    setFigure(`group-${number}`, proportionFigure(topic, column, means[topic], "Proportion", [one, other].map(Number)));
    const about = `Topic ${topic} by ${column.by}`;
    const rows = groups.map((group) => [named(column.labels[group]), column.sizes[group].toLocaleString("en"), percent(means[topic][group][0]), ends(means[topic][group], percent)]);
    fill(".means", numberTable(about, ["Group", "Documents", "Proportion", INTERVAL], rows), csvButton(about, meansOf([topic])));
  }

  function showEveryTopic(one, other) {
    const pair = sides(one, other);
    const figure = block.querySelector(`[data-figure="differences-${number}"]`);
    if (figure) figure.hidden = !pair;
    if (!pair) return fill(".differences", difference(0, pair));
    const [found, about] = [topics.map((topic) => estimate(topic, pair.first, pair.second)), pair.names.join(" minus ")];
    setFigure(`differences-${number}`, changesFigure(about, found));
    fill(".differences", ...changesTable(about, { Difference: found, ...(column.trend && { [`Trend per ${column.unit}`]: column.trend }) }));
  }

  const overview = column.positions
    ? { kind: "panels", panels: topics.map((topic) => curvePanel(topic, column, means[topic])), height: 160 }
    : { kind: "map", title: `Proportion by ${column.by}, in per cent`, percent: true, columns: column.labels, values: means.map((own) => own.map(([mean]) => mean)) };
  setFigure(`overview-${number}`, overview);
  block.querySelector(`[data-figure="overview-${number}"] .buttons`).append(csvButton(`Every topic by ${column.by}`, meansOf(topics)).firstChild);
  watch(() => [chosen("topic"), ...readPair()], showTopic);
  watch(readPair, showEveryTopic);
}
