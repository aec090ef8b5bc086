// Finds words in what is shown, marks them, and brings them on screen.

const MAX_MARKS = 1000; // of one pattern in one place
const MAX_VALUES = 200;
const GAP = `["\\s]*`;

const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
const wholeWords = ({ source, flags }) =>
  new RegExp(`(?<![A-Za-z0-9_]|\\d\\.)(?:${source})(?![A-Za-z0-9_]|\\.\\d)`, flags);

/** Matches the text in any case, and however JSON is spaced and its keys are quoted. Null for no text. */
function loosely(text) {
  const parts = printable(text?.trim() ?? "").split(/([{}[\],:])/);
  const pieces = parts.map((part, place) => {
    const own = place > 0 ? part.replace(/^["\s]+/, "") : part;
    return literal(place < parts.length - 1 ? own.replace(/["\s]+$/, "") : own).replace(/\s+/g, "\\s+");
  });
  const source = pieces.filter(Boolean).join(GAP);
  return source ? new RegExp(source, "gi") : null;
}

/** The values in a result that are distinct enough to be told when a sentence repeats them. */
function valuesIn(text) {
  const values = isJson(text)
    ? Array.from(text.matchAll(/("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|\d[\d.]*/g), ([number, string, isKey]) =>
        isKey ? "" : string ? JSON.parse(string) : number.replace(/\.0+$/, ""),
      )
    : (text.match(/[\w#.-]*\w/g) ?? []).filter((word) => /\d/.test(word));
  const distinct = (value) => value.length >= (/\p{Script=Han}/u.test(value) ? 2 : /\d/.test(value) ? 3 : 4);
  return [...new Set(values)].filter((value) => value.length < 200 && distinct(value));
}

/** Matches any of the values as a whole word. Null for none. */
function anyOf(values) {
  const longestFirst = values.slice(0, MAX_VALUES).sort((a, b) => b.length - a.length);
  const choices = longestFirst.map((value) => literal(value) + (/^\d+$/.test(value) ? "(?:\\.0+)?" : ""));
  return values.length ? wholeWords({ source: choices.join("|"), flags: "gi" }) : null;
}

/** Matches those of the values that the sentence repeats. */
function citedIn(sentence, values) {
  const plain = sentence.replace(/(?<=\d),(?=\d{3})/g, "").toLowerCase();
  return anyOf(values.filter((value) => plain.includes(value.toLowerCase()) && anyOf([value]).test(plain)));
}

/** Wraps each match in the text under `root` in a `mark.${kind}`, and gives the marks. A match may span elements. */
function markAll(root, pattern, kind, { skip = "button" } = {}) {
  if (!pattern) return [];
  const [walker, nodes] = [document.createTreeWalker(root, NodeFilter.SHOW_TEXT), []];
  let text = "";
  while (walker.nextNode()) {
    if (walker.currentNode.parentElement.closest(skip)) continue;
    nodes.push({ node: walker.currentNode, start: text.length });
    text += walker.currentNode.data;
  }
  const marks = [];
  let [at, limit] = [0, MAX_MARKS];
  for (const { index, 0: found } of text.matchAll(pattern)) {
    if (limit-- === 0) break;
    for (let from = index; from < index + found.length;) {
      while (nodes[at].start + nodes[at].node.length <= from) at++;
      const inside = nodes[at].node.splitText(from - nodes[at].start);
      const rest = inside.splitText(Math.min(index + found.length - from, inside.length));
      nodes[at] = { node: rest, start: (from += inside.length) };
      marks.push(h(`mark.${kind}`));
      inside.replaceWith(marks.at(-1));
      marks.at(-1).append(inside);
    }
  }
  return marks;
}

/** Opens whatever hides the node. */
function unfold(node) {
  for (let child = node; child.parentElement; child = child.parentElement) {
    if (child.hidden) child.show?.();
    if (child.parentElement.tagName === "DETAILS" && child.tagName !== "SUMMARY") child.parentElement.open = true;
  }
}

/** Scrolls to the node, unless it can be read already. */
function bringOnScreen(node) {
  unfold(node);
  const { top, bottom, height } = node.getBoundingClientRect();
  const covered = parseFloat(getComputedStyle(document.documentElement).scrollPaddingTop);
  const block = top >= covered && bottom <= innerHeight * 0.9 ? "nearest" : fits(height) ? "center" : "start";
  node.scrollIntoView({ block, inline: "nearest" });
}

const fits = (height) => height < innerHeight * 0.7;
