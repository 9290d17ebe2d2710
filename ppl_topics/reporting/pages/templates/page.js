"use strict";
// The topic browser. Without this script the page still lists every topic.

const byId = (id) => document.getElementById(id);
const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();

function readTopic(element) {
  const words = [...element.querySelectorAll(".searched bdi")].map((node) => ({
    node,
    text: node.textContent,
    key: folded(node.textContent),
    inSummary: node.closest("summary") !== null,
  }));
  return { element, words, id: element.dataset.topic, also: element.querySelector(".also") };
}

function marked(text) {
  return Object.assign(document.createElement("mark"), { textContent: text });
}

// Marks the matching words. A topic matches if it has every term.
function match(topic, terms) {
  const hits = topic.words.filter((word) => terms.some((term) => word.key.includes(term)));
  for (const word of topic.words) {
    const hit = hits.includes(word);
    if (hit !== Boolean(word.hit)) word.node.replaceChildren(hit ? marked(word.text) : word.text);
    word.hit = hit;
  }
  const visible = new Set(hits.filter((word) => word.inSummary).map((word) => word.text));
  const further = [...new Set(hits.map((word) => word.text))].filter((text) => !visible.has(text));
  topic.also.replaceChildren(...further.slice(0, 6).flatMap((text, i) => [i ? ", " : "also ", marked(text)]));
  return terms.every((term) => term === topic.id || hits.some((word) => word.key.includes(term)));
}

function startBrowser(list) {
  const [search, status, order, more] = ["search", "status", "order", "more"].map(byId);
  const topics = [...list.children].map(readTopic);
  const first = Number(list.dataset.first);
  let limit = topics.length > 1.5 * first ? first : Infinity;

  function filter() {
    const terms = folded(search.value).split(/\s+/).filter(Boolean);
    let matches = 0;
    for (const topic of topics) {
      const wanted = match(topic, terms) && ["", topic.element.dataset.status].includes(status.value);
      topic.element.hidden = !wanted || ++matches > limit;
    }
    byId("shown").textContent = matches
      ? `Showing ${Math.min(matches, limit)} of ${topics.length} topics.`
      : "No topic matches. The search covers names, ids and each topic's listed words.";
    more.hidden = matches <= limit;
    more.textContent = `Show all ${matches}`;
  }

  function sort() {
    const value = (topic) => Number(topic.element.dataset[order.value] ?? -Number.MAX_VALUE);
    topics.sort((a, b) => value(b) - value(a) || a.id - b.id);
    list.append(...topics.map((topic) => topic.element));
    filter();
  }

  function showAll() {
    limit = Infinity;
    filter();
  }

  function reveal(hash) {
    const element = hash.startsWith("#topic-") && byId(hash.slice(1));
    if (!element) return;
    if (element.hidden) {
      search.value = status.value = "";
      showAll();
    }
    element.open = true;
    element.scrollIntoView();
  }

  search.addEventListener("input", filter);
  status.addEventListener("change", filter);
  order.addEventListener("change", sort);
  more.addEventListener("click", showAll);
  addEventListener("beforeprint", showAll);
  addEventListener("hashchange", () => reveal(location.hash));
  addEventListener("click", (event) => {
    if (event.target.closest("a")?.hash === location.hash) reveal(location.hash);
  });
  document.querySelector(".controls").hidden = false;
  filter();
  reveal(location.hash);
}

if (byId("topic-list")) startBrowser(byId("topic-list"));
