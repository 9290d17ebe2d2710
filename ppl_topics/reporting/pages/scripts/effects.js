// The effects of the model's covariates: every term for one topic, and one term for every topic.

function startEffects(section, { terms, curves }) {
  function showTopic(id) {
    const [topic, about] = [Number(id), `Effects on topic ${id}`];
    const rows = terms.map(({ name, ends: own }) => [named(name), points(own[topic][0]), ends(own[topic], points)]);
    const read = () => ({
      columns: [...TOPIC_COLUMNS, "term", ...ESTIMATE_COLUMNS],
      rows: terms.map(({ term, ends: own }) => [...topicCells(topic), term, ...own[topic]]),
    });
    const table = numberTable(`${about}, in percentage points`, ["Term", "Effect", INTERVAL], rows);
    section.querySelector(".answer").replaceChildren(topicHeading(topic), table, csvButton(about, read));
    curves.forEach((curve, i) => setFigure(`curve-${i}`, proportionFigure(topic, curve, curve.ends[topic], "Expected proportion")));
  }

  terms.forEach(({ name, ends: estimates }, i) => {
    const about = `Effect of ${name}`;
    setFigure(`effects-${i}`, changesFigure(about, estimates));
    section.querySelector(`[data-term="${i}"] .differences`).replaceChildren(...changesTable(about, { Effect: estimates }));
  });
  curves.forEach(({ by, values, ends: estimates }, i) => {
    const read = () => {
      const topic = Number(chosen("effect"));
      return { columns: [...TOPIC_COLUMNS, by, ...ESTIMATE_COLUMNS], rows: values.map((x, at) => [...topicCells(topic), x, ...estimates[topic][at]]) };
    };
    section.querySelector(`[data-figure="curve-${i}"] .buttons`).append(csvButton(`Expected proportion by ${by}`, read).firstChild);
  });
  watch(() => [chosen("effect")], showTopic);
}
