// Which topics use any word of the vocabulary. `vocabulary.py` describes the entries.

let entriesByKey;

function crc32(text) {
  let crc = ~0;
  for (const byte of new TextEncoder().encode(text)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc >>> 0;
}

// By topic, {word, percentage}: for the term itself, or else for the first other form that is a word.
function usesOf({ words, strict, partial }) {
  entriesByKey ??= Map.groupBy(DATA.vocabulary, ([key]) => key);
  const wanted = words.join("");
  const singulars = [wanted.slice(0, -1), wanted.slice(0, -2), wanted.replace(/ies$/, "y")].filter((word) => plurals(word).includes(wanted));
  const longer = partial ? [...entriesByKey.keys()].filter((key) => key.startsWith?.(wanted)).sort((a, b) => a.length - b.length) : [];
  for (const key of strict ? [wanted] : [wanted, ...singulars, ...plurals(wanted), ...longer]) {
    const entries = entriesByKey.get(key) ?? entriesByKey.get(crc32(key));
    if (!entries) continue;
    const word = key === wanted ? words.join(" ") : key;
    return new Map(entries.flatMap(([, ...own]) => range(own.length / 2).map((i) => [own[2 * i], { word, percentage: own[2 * i + 1] }])));
  }
  return new Map();
}
