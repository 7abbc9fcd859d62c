// Ranks ENTRIES, which section_search.py puts above this. `Search`, `Stemmer` and `stopwords` are Sphinx's.

const EXCERPT = { before: 70, length: 240 };
const stemmer = new Stemmer();

function wordsOf(text) {
  return [...text.matchAll(/[\p{L}\p{N}]+/gu)]
    .map((found) => ({ text: found[0].toLowerCase(), start: found.index }))
    .filter((word) => !stopwords.includes(word.text))
    .map((word) => ({ ...word, stem: stemmer.stemWord(word.text) }));
}

// A word that is only begun, such as "coales", matches too.
const matches = (word, wanted) =>
  word?.stem === wanted.stem || (wanted.text.length > 3 && word?.text.startsWith(wanted.text));
const hasAll = (words, query) => query.every((wanted) => words.some((word) => matches(word, wanted)));
const phrasesIn = (words, query) =>
  words.filter((_, at) => query.every((wanted, k) => matches(words[at + k], wanted)));

// What defines the phrase comes first, then what is headed by it, then what says it most.
function score(entry, query, typed) {
  const [names, words] = [entry.names.map(wordsOf), wordsOf(entry.text)];
  if (!hasAll([...names.flat(), ...words], query)) return 0;
  const named = names.filter((name) => phrasesIn(name, query).length);
  const asTyped = (text) => text.toLowerCase().includes(typed);
  return (
    1 +
    100 * Math.max(0, ...named.map((name) => 1 + query.length / name.length)) +
    50 * entry.names.some((name) => name.toLowerCase() === typed) +
    20 * hasAll(names.flat(), query) +
    10 * [...entry.names, entry.text].some(asTyped) +
    3 * Math.min(phrasesIn(words, query).length, 5) +
    30 * (entry.page === "glossary.html" && named.some((name) => name.length === query.length))
  );
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function highlighted(text, query) {
  const pieces = [];
  let done = 0;
  for (const word of wordsOf(text).filter((each) => query.some((wanted) => matches(each, wanted)))) {
    const end = word.start + word.text.length;
    pieces.push(text.slice(done, word.start), element("span", "highlighted", text.slice(word.start, end)));
    done = end;
  }
  return [...pieces, text.slice(done)];
}

function excerpt(text, query) {
  const words = wordsOf(text);
  const hit = phrasesIn(words, query)[0] ?? words.find((word) => matches(word, query[0]));
  const start = text.lastIndexOf(" ", (hit?.start ?? 0) - EXCERPT.before) + 1;
  const end = text.indexOf(" ", start + EXCERPT.length);
  return (start ? "… " : "") + (end < 0 ? text.slice(start) : `${text.slice(start, end)} …`);
}

function result(entry, query) {
  const link = element("a", "", ...highlighted([...entry.trail, entry.names.join(", ")].join(" > "), query));
  const highlight = new URLSearchParams({ highlight: query.map((word) => word.text).join(" ") });
  link.href = `${entry.page}?${highlight}#${entry.anchor}`;
  return element("li", "", link, element("p", "context", ...highlighted(excerpt(entry.text, query), query)));
}

Search.query = (text) => {
  const [query, typed] = [wordsOf(text), text.trim().toLowerCase()];
  const found = (query.length ? ENTRIES : [])
    .map((entry) => ({ entry, score: score(entry, query, typed) }))
    .filter((each) => each.score)
    .sort((a, b) => b.score - a.score);
  Search.stopPulse();
  Search.title.textContent = "Search results";
  Search.status.textContent = found.length ? `${found.length} found, the best first.` : "Nothing has all of those words.";
  Search.output.replaceChildren(...found.map((each) => result(each.entry, query)));
  document.getElementById("search-progress")?.replaceChildren();
};
