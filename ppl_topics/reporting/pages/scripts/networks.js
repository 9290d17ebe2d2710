// The topic graph and the topic tree. Each node is a link to its topic.

const CLUSTER_COLOURS = COLOURS.filter((colour) => colour !== "#000000");
const [NARROWEST_CELL, WIDEST_CELL, CELL_HEIGHT] = [96, 124, 70];

function nodeLink(id, ...shapes) {
  const { doubtful, otherwise } = DATA.topics[id];
  const name = `Topic ${topicLabel(id)}${doubtful ? `. Doubtful. ${otherwise}` : ""}`;
  return svg("a", { href: `#topic-${id}` }, svg("title", {}, name), shapes);
}

function graphNode(id, [x, y], colour, width) {
  const { label: about, doubtful } = DATA.topics[id];
  const style = { size: 11, anchor: "middle", room: width - 6 };
  const lines = wrapped(`${id}\u2060 ${about}`.replaceAll(",", ""), style.room, style);
  if (lines[0] === `${id}\u2060` && lines[1]) lines.splice(0, 2, `${id} ${lines[1]}`);
  const texts = [...lines.slice(0, 3), ...(doubtful ? ["doubtful"] : [])];
  const height = 12.5 * texts.length + 8;
  const box = { x: rounded(x - width / 2), y: rounded(y - height / 2), width, height, rx: 5 };
  return nodeLink(
    id,
    svg("rect", { ...box, fill: "#fff" }),
    svg("rect", { ...box, class: "target", fill: colour, "fill-opacity": doubtful ? 0.05 : 0.2, stroke: colour, "stroke-width": 1.4, ...(doubtful && DASHED) }),
    texts.map((text, i) => label(x, box.y + 14 + 12.5 * i, text, { ...style, fill: doubtful && i === texts.length - 1 ? ALARM : INK })),
  );
}

// {nodes: [{topic, cluster}], edges: [[topic, topic, correlation]], layouts}. Layouts are in cells, widest first.
function drawGraph({ nodes, edges, layouts }, width) {
  const extent = (layout, axis) => Math.max(...layout.map((place) => place[axis])) + 1;
  const layout = layouts.find((own) => extent(own, 0) * NARROWEST_CELL <= width) ?? layouts.at(-1);
  const cell = Math.min(WIDEST_CELL, width / extent(layout, 0));
  const places = new Map(nodes.map(({ topic }, i) => [topic, [(layout[i][0] + 0.5) * cell, (layout[i][1] + 0.5) * CELL_HEIGHT]]));
  const colours = new Map(nodes.map(({ topic, cluster }) => [topic, CLUSTER_COLOURS.at(cluster % CLUSTER_COLOURS.length)]));
  const links = edges.map(([a, b, correlation]) => {
    const colour = colours.get(a) === colours.get(b) ? colours.get(a) : MUTED;
    return line(...places.get(a), ...places.get(b), colour, { "stroke-width": rounded(0.6 + 6 * correlation), opacity: 0.55 });
  });
  const boxes = nodes.map(({ topic }) => graphNode(topic, places.get(topic), colours.get(topic), Math.round(0.84 * cell)));
  return [part(extent(layout, 1) * CELL_HEIGHT, links, boxes)];
}

// {nodes: [{topic, level, parent, prevalence, branch_prevalence}]}, each followed by those below it.
function drawTree({ nodes }, width) {
  const [step, indent, bars] = [24, 16, Math.min(0.2 * width, 200)];
  const largest = Math.max(...nodes.map((node) => node.branch_prevalence)) || 1;
  const branches = [];
  for (const node of nodes) {
    if (node.level === 1 || !branches.length) branches.push([]);
    branches.at(-1).push(node);
  }
  return branches.map((branch, number) => {
    const colour = CLUSTER_COLOURS[number % CLUSTER_COLOURS.length];
    const rows = branch.map((node, i) => {
      const [x, y] = [indent * (node.level - 1), step * i + 2];
      const above = branch.findIndex((other) => other.topic === node.parent);
      const bar = (share, opacity) => svg("rect", { x: width - bars - 2, y: y + 6, width: rounded((bars * share) / largest), height: 11, fill: colour, opacity });
      return [
        above >= 0 && svg("path", { d: `M${x - indent + 8} ${step * (above + 1)}V${y + 11}H${x}`, stroke: colour, fill: "none" }),
        nodeLink(
          node.topic,
          svg("rect", { class: "target", x: x + 1.5, y, width: width - x - 3, height: step - 2, rx: 4, fill: colour, "fill-opacity": 0.07 }),
          label(x + 5, y + 15, topicLabel(node.topic), { room: width - bars - x - 52, bold: node.level === 1, suffix: doubtfulSuffix(node.topic) }),
          label(width - bars - 8, y + 15, `${(100 * node.prevalence).toFixed(1)}%`, { anchor: "end", fill: MUTED }),
          bar(node.branch_prevalence, 0.3),
          bar(node.prevalence, 1),
        ),
      ];
    });
    return part(step * branch.length + 8, rows);
  });
}
