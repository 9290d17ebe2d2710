// A formula's effects: every term for one topic, and one term for every topic. And the topics' slopes for an outcome.

function startEffects(block, { terms, curves }) {
  function showTopic(id) {
    const topic = Number(id);
    const rows = terms.map(({ name, ends: own }) => [named(name), datum(own[topic][0], points), ends(own[topic], points)]);
    const table = numberTable(`Effects on topic ${id}, in percentage points`, ["Term", "Effect", INTERVAL], rows);
    block.querySelector(".answer").replaceChildren(topicHeading(topic), ...table);
    curves.forEach((curve, i) => setFigure(`curve-${i}`, proportionFigure(topic, curve, curve.ends[topic], "Expected proportion")));
  }

  function showTerm(place) {
    const [about, estimates] = [`Effect of ${terms[place].name}`, terms[place].ends];
    setFigure("effects", changesFigure(about, estimates));
    block.querySelector(".differences").replaceChildren(...changesTable(about, { Effect: estimates }));
  }

  curves.forEach(({ by, values, ends: estimates }, i) => {
    const read = () => {
      const topic = Number(chosen("topic"));
      const rows = values.map((x, at) => [...topicCells(topic), x, ...estimates[topic][at]]);
      return { columns: [...TOPIC_COLUMNS, by, ...estimateColumns("Expected proportion")], rows };
    };
    FIGURES.get(`curve-${i}`).element.lastChild.append(csvButton(`Expected proportion by ${by}`, read).firstChild);
  });
  watch(() => [chosen("topic")], showTopic);
  if (terms.length) watch(() => [chosen("term")], showTerm);
}

function startSlopes({ quantity, topics, ends: estimates }) {
  const largest = largestFirst(estimates).slice(0, MOST_DIFFERENCES_DRAWN).sort((a, b) => estimates[b][0] - estimates[a][0]);
  const rows = largest.map((i) => ({ label: topicLabel(topics[i]), topic: topics[i], ...asFields(estimates[i]) }));
  setFigure("slopes", { kind: "rows", title: quantity, x: { label: "Slope" }, guide: 0, rows });
}
