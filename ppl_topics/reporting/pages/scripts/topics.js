// The list of topics: searched, filtered, ordered and opened as the address says.

const WEIGHTS = { name: 100, topWord: 60, otherWord: 8, document: 1 };
const [WORDS_NAMED, CONTEXT] = [6, 40];

function readTopic(element) {
  const field = (node, weight, isDocument = false) => {
    const text = node.textContent;
    let words; // of documents too, so not until the first search
    return { node, text, weight, isDocument, get words() { return (words ??= wordsOf(text)); } };
  };
  const fields = [
    ...all(".name bdi", element).map((node) => field(node, WEIGHTS.name)),
    ...all(".words bdi", element).map((node, rank) => field(node, WEIGHTS.topWord / (1 + rank / 5))),
    ...all(".ranked bdi, .keywords th bdi", element).map((node) => field(node, WEIGHTS.otherWord)),
    ...all(".quote, .source", element).map((node) => field(node, WEIGHTS.document, true)),
  ];
  const markable = all(".title bdi, .words bdi, .ranked bdi", element);
  return { id: Number(element.dataset.topic), element, fields, markable, also: element.querySelector(".also") };
}

function excerpt({ field, term, at }) {
  const words = [...field.text.matchAll(WORD)];
  const [first, last] = [at, at + term.words.length - 1].map((i) => words[Math.min(i, words.length - 1)]);
  if (!first) return [];
  const [start, end] = [first.index, last.index + last[0].length];
  const [before, after] = [field.text.slice(Math.max(start - CONTEXT, 0), start), field.text.slice(end, end + CONTEXT)];
  return ["in a typical document: …", before, html("mark", {}, field.text.slice(start, end)), after, "…"];
}

// Marks the words that matched, and says how the topic uses them.
function markHits(topic, { hits = [], uses = [] } = {}) {
  const listed = hits.filter((hit) => !hit.field.isDocument);
  const matched = new Set(listed.map((hit) => hit.field.text));
  for (const node of topic.markable) {
    const text = node.textContent;
    if (matched.has(text) !== Boolean(node.firstElementChild)) node.replaceChildren(matched.has(text) ? html("mark", {}, text) : text);
  }
  for (const node of all(".title bdi", topic.element)) matched.delete(node.textContent);
  const used = uses.map(({ word, percentage }) => [DATA.shares ? `${percentage}% of the uses of ` : "favours ", html("mark", {}, word)]);
  const others = [...matched].filter((text) => !uses.some(({ word }) => word === wordsOf(text).join(" ")));
  const further = others.slice(0, WORDS_NAMED).flatMap((text, i) => [i ? ", " : "also ", html("mark", {}, text)]);
  const quoted = hits.find((hit) => hit.field.isDocument && !listed.some((other) => hit.term.words.includes(other.term.words[0])));
  const reasons = [...used, further, quoted ? excerpt(quoted) : []].filter((reason) => reason.length);
  topic.also.replaceChildren(...reasons.flatMap((reason, i) => [i ? "; " : "", ...reason]));
}

const topicAt = (place) => (/^topic-\d+$/.test(place) && byId(place) ? Number(place.slice(6)) : null);

function openTopics() {
  const ids = [...chosen("open").split("-").filter(Boolean).map(Number), topicAt(view.place)];
  return [...new Set(ids.filter((id) => id !== null))];
}

// The settings that keep open topics open, and that stop a search from hiding the topic to go to.
function topicsAfterMovingTo(place) {
  const target = topicAt(place);
  const open = openTopics().filter((id) => id !== target).join("-");
  return target !== null && byId(place).hidden ? { open, q: "", show: "" } : { open };
}

function startQuotes() {
  for (const quote of all(".quote:has(.rest)")) {
    const [more, less] = ["Read the rest", "Show less"];
    const toggle = button(more, null, () => {
      const shortened = quote.classList.toggle("shortened");
      toggle.textContent = shortened ? more : less;
      toggle.ariaExpanded = !shortened;
      toggle.scrollIntoView({ block: "nearest" });
    });
    toggle.ariaExpanded = false;
    quote.classList.add("shortened");
    quote.after(html("div", { class: "buttons" }, toggle));
  }
}

function startTopics(list) {
  const topics = [...list.children].map(readTopic);
  const [first, more] = [Number(list.dataset.first), byId("more")];
  let result;

  function arrange(query, standing, order, showAll, open) {
    const value = ({ topic }) => Number(topic.element.dataset[order] ?? -Number.MAX_VALUE);
    const found = result.found.filter(({ topic }) => !standing || topic.element.dataset.standing === standing);
    const wanted = (order ? found.sort((a, b) => value(b) - value(a)) : found).map(({ topic }) => topic);
    const limit = showAll || wanted.length <= 1.5 * first ? Infinity : first;
    const shown = new Set([...wanted.slice(0, limit), ...open.map((id) => topics[id]).filter(Boolean)]);
    for (const topic of topics) Object.assign(topic.element, { hidden: !shown.has(topic), open: open.includes(topic.id) });
    // Moving an element takes the keyboard's focus from it.
    const ordered = [...new Set([...wanted, ...topics])].map((topic) => topic.element);
    if (ordered.some((element, i) => list.children[i] !== element)) list.append(...ordered);
    const how = query.trim() && !order ? ", best match first" : "";
    const count = `Showing ${shown.size} of ${topics.length} topics${how}.`;
    byId("shown").textContent = !wanted.length ? "No topic matches." : result.complete ? count : `No topic has all of those words. ${count}`;
    Object.assign(more, { hidden: wanted.every((topic) => shown.has(topic)), textContent: `Show all ${wanted.length}` });
  }

  watch(
    () => [chosen("q")],
    (query) => {
      result = search(query, topics);
      const matches = new Map(result.found.map((match) => [match.topic, match]));
      for (const topic of topics) markHits(topic, matches.get(topic));
    },
  );
  watch(() => [...["q", "show", "order", "all"].map(chosen), openTopics()], arrange);

  for (const { id, element } of topics) {
    element.firstElementChild.addEventListener("click", (event) => {
      event.preventDefault();
      const others = openTopics().filter((other) => other !== id).join("-");
      const closing = element.open;
      go(closing ? "topics" : `topic-${id}`, { open: others });
      element.open = !closing; // the browser's own search may have opened it
    });
  }
  more.addEventListener("click", () => {
    const hidden = all(".topic[hidden]", list);
    go("topics", { ...topicsAfterMovingTo("topics"), all: "1" });
    hidden.find((element) => !element.hidden)?.firstElementChild.focus();
  });
  startQuotes();
}
