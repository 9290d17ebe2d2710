// Ranks topics for a query. It matches whole words, whatever their case and accents.

const UNSPACED = "\\p{Script=Han}\\p{Script=Hiragana}\\p{Script=Katakana}\\p{Script=Thai}";
// Where a script has no spaces, each character is a word, and a run of them is a phrase.
const WORD = new RegExp(`[${UNSPACED}]|(?:(?![${UNSPACED}])[\\p{L}\\p{M}\\p{N}])+`, "gu");
const TERM = new RegExp(`[${UNSPACED}]+|${WORD.source}`, "gu");
const QUOTED = /["“„«]([^"“”»]+)(?:["“”»]|$)|(?<![\p{L}\p{N}])['‘]([^'‘’]+)['’](?![\p{L}\p{N}])/gu;
const TOPIC_IDS = /(?:\btopics?[\s:#-]*|#)(\d+(?:(?:\s*,\s*|\s+and\s+|\s+)\d+)*)\b/gi;
const [EXACT, OTHER_FORM, BEGINNING] = [1, 0.6, 0.3];

const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
const wordsOf = (text) => folded(text).match(WORD) ?? [];
const plurals = (word) => [`${word}s`, ...(/([sxzo]|[cs]h)$/.test(word) ? [`${word}es`] : []), word.replace(/y$/, "ies")];

// A term is {words, strict, partial}. A strict one was in quotes, and takes no other form.
function parseQuery(query) {
  const [ids, terms] = [[], []];
  const add = (text, strict) => wordsOf(text).length && terms.push({ words: wordsOf(text), strict });
  const rest = query
    .replace(QUOTED, (_, double, single) => (add(double ?? single, true), " "))
    .replace(TOPIC_IDS, (_, list) => (ids.push(...list.match(/\d+/g).map(Number)), " "));
  for (const text of rest.replace(/['’]s\b/g, "").match(TERM) ?? []) add(text, false);
  return { ids, terms };
}

function likeness(term, wanted, word) {
  if (word === wanted) return EXACT;
  if (term.strict || word[0] !== wanted[0]) return 0;
  if (plurals(wanted).includes(word) || plurals(word).includes(wanted)) return OTHER_FORM;
  return term.partial && word.startsWith(wanted) ? BEGINNING : 0;
}

// How well the term matches these words at best, and where.
function locate(term, words) {
  let best = { quality: 0 };
  for (let at = 0; at + term.words.length <= words.length && best.quality < EXACT; at++) {
    let quality = EXACT;
    for (let i = 0; quality && i < term.words.length; i++) quality = Math.min(quality, likeness(term, term.words[i], words[at + i]));
    if (quality > best.quality) best = { quality, at };
  }
  return best;
}

// A topic's fields are {words, weight, isDocument}. Its best one counts, and the others break ties.
// `use` is from `usesOf`, if the topic uses the word.
function matchTerm(term, topic, use) {
  const find = (own, fields) => fields.map((field) => ({ field, term: own, ...locate(own, field.words) })).filter((hit) => hit.quality);
  const strength = (hits) => {
    const scores = hits.map((hit) => hit.quality * hit.field.weight);
    return Math.max(0, ...scores) + 0.01 * sum(scores);
  };
  const hits = find(term, topic.fields);
  let score = strength(hits);
  if (term.strict && term.words.length > 1) {
    // A topic lists the words of a phrase one by one.
    const lists = topic.fields.filter((field) => !field.isDocument);
    const apart = term.words.map((word) => find({ ...term, words: [word] }, lists));
    if (apart.every((own) => own.length)) {
      hits.push(...apart.flat());
      score += Math.min(...apart.map(strength));
    }
  }
  if (use) score += WEIGHTS.document + (WEIGHTS.otherWord * use.percentage) / 100;
  if (term.words.join(" ") === String(topic.id) && !term.strict) score += 1000;
  return { hits, score, use };
}

// Gives {found: [{topic, hits, uses}], complete}, best first. If no topic has every term, it gives those with most.
function search(query, topics) {
  const { ids, terms } = parseQuery(query);
  const candidates = ids.length ? topics.filter((topic) => ids.includes(topic.id)) : topics;
  if (!terms.length && !ids.length) {
    const symbols = query.trim(); // such as "$", which a vocabulary may hold
    const has = (topic) => topic.fields.some((field) => !field.isDocument && field.text.includes(symbols));
    return { found: topics.filter((topic) => !symbols || has(topic)).map((topic) => ({ topic })), complete: true };
  }
  const matchAll = (term, uses = usesOf(term)) => candidates.map((topic) => matchTerm(term, topic, uses.get(topic.id)));
  const byTerm = terms.map((term) => {
    const whole = matchAll(term);
    // A word that is nowhere is taken as the start of one, which the reader may still be typing.
    return whole.some((match) => match.score) ? whole : matchAll({ ...term, partial: true });
  });
  const results = candidates.map((topic, i) => {
    const own = byTerm.map((matches) => matches[i]).filter((match) => match.score);
    const [hits, uses] = [own.flatMap((match) => match.hits), own.flatMap((match) => match.use ?? [])];
    return { topic, hits, uses, count: own.length, score: sum(own.map((match) => match.score)) };
  });
  const most = Math.max(0, ...results.map((result) => result.count));
  const found = results.filter((result) => ids.length || (most && result.count === most));
  return { found: found.sort((a, b) => b.score - a.score), complete: most === terms.length };
}
