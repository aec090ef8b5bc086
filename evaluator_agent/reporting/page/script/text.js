// Shows what users, agents and tools wrote: long text is cut, and JSON is indented and folds.

const LONG_TEXT = 700;
const ONE_LINE = 100; // shorter JSON is left on one line
const OPEN_LINES = 24;
const FIRST_ITEMS = 30;
const MAX_TREE_CHARS = 300_000;
const MAX_TREE_DEPTH = 40;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]|[^\s"{}[\],:]+/g;
const ESCAPES = { n: "\n", t: "\t", r: "\r" };

function isJson(text) {
  if (!/^\s*[{["]/.test(text)) return false;
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Turns `\u9000` into 退, also where JSON was cut short or encoded twice. */
const unescaped = (text) =>
  text.replace(/\\{1,8}u(?!00[0-9])([0-9a-f]{4})/gi, (_, code) => String.fromCharCode(parseInt(code, 16)));

/** JSON with the escapes in its strings undone. */
const decoded = (json) =>
  unescaped(
    json.replace(/\\(?:u([0-9a-fA-F]{4})|([ntr"\\/]))/g, (_, code, sign) =>
      code ? String.fromCharCode(parseInt(code, 16)) : (ESCAPES[sign] ?? sign),
    ),
  );

/** A step's text as it is shown, but for indentation. An escape in a person's or an agent's prose is theirs. */
function readable({ event_type, content }) {
  if (!content.includes("\\")) return content;
  return isJson(content) ? decoded(content) : event_type.startsWith("tool_") ? unescaped(content) : content;
}

function longText(text, name = "div.text") {
  if (text.length <= LONG_TEXT * 1.5) return h(name, text);
  const at = LONG_TEXT + (text.codePointAt(LONG_TEXT - 1) > 0xffff);
  const rest = h("span", { hidden: "" }, text.slice(at));
  const button = h("button.more", { type: "button" }, t("Show all {count} characters", { count: number(text.length) }));
  button.onclick = rest.show = () => {
    rest.hidden = false;
    button.remove();
  };
  return h(name, text.slice(0, at), rest, button);
}

/** Reads valid JSON by its tokens, since parsing would round numbers and reorder keys. */
function jsonNodes(json) {
  const stack = [{ items: [] }];
  let key = null;
  for (const { 0: token, index } of json.matchAll(JSON_TOKEN)) {
    const holder = stack.at(-1);
    if (token === "}" || token === "]") {
      Object.assign(stack.pop(), { source: json.slice(holder.start, index + 1), close: token });
    } else if (holder.source === "{" && key === null) {
      key = token;
    } else {
      holder.items.push({ key, source: token, start: index, items: [] });
      if (token === "{" || token === "[") stack.push(holder.items.at(-1));
      key = null;
    }
  }
  return stack[0].items[0];
}

function jsonTree(json) {
  const root = jsonNodes(json);
  const folds = (node) => node.items.length > 0 && node.source.length > ONE_LINE * 0.7;
  // The outer levels start open, as far as they fit in a few lines.
  const open = new Set([root]);
  let lines = root.items.length;
  for (const node of open) {
    for (const item of node.items.filter(folds)) {
      if (lines + item.items.length > OPEN_LINES) break;
      lines += item.items.length + 1;
      open.add(item);
    }
  }
  function line(node, depth, comma) {
    const key = node.key && [h("span.key", decoded(node.key)), ": "];
    if (!folds(node) || depth > MAX_TREE_DEPTH) {
      const text = node.close ? node.source.replace(/\s*\n\s*/g, " ") : node.source;
      return h("div.line", key, longText(decoded(text), "span"), comma);
    }
    const items = node.items.map((item, place) => line(item, depth + 1, place < node.items.length - 1 && ","));
    const preview = printable(decoded(node.source.slice(1, 300)).replace(/\s+/g, " "));
    return h(
      "details",
      { open: open.has(node) ? "" : null },
      h("summary", { "data-preview": preview }, key, node.source[0]),
      h("div.items", items, showingFirst(FIRST_ITEMS, items, 0)),
      h("div.line", node.close, comma),
    );
  }
  return h("div.text.tree", line(root, 0));
}

const isTree = (text) => text.length > ONE_LINE && text.length < MAX_TREE_CHARS && isJson(text);
const valueView = (value) => jsonTree(JSON.stringify(value));

/** A retriever's documents. Null for any other step, and for a result that was cut or came in another form. */
function documentsOf({ event_type, kind, status, content }) {
  if (event_type !== "tool_result" || kind !== "retriever" || status !== "ok" || !isJson(content)) return null;
  const documents = JSON.parse(content);
  const isList =
    Array.isArray(documents) && documents.length && documents.every((each) => typeof each?.text === "string");
  return isList ? documents : null;
}

const argumentsOf = (args) =>
  Object.entries(args ?? {})
    .map(([name, value]) => `${name}: ${decoded(JSON.stringify(value))}`)
    .join(", ");

function documentView({ id, source, text, metadata }, place) {
  const names = [t("Document {number}", { number: place + 1 }), id, source];
  return h(
    "div.document",
    h("p.quiet", names.filter(Boolean).join(" · ")),
    longText(text),
    metadata && longText(argumentsOf(metadata), "div.text.quiet"),
  );
}

function contentView(event) {
  if (event.event_type === "tool_call") {
    const short = argumentsOf(event.args);
    return short.length > ONE_LINE * 1.5 ? valueView(event.args) : longText(short);
  }
  if (!event.content) return h("div.text.quiet", t("(empty)"));
  const documents = documentsOf(event);
  if (documents) return h("div.text", documents.map(documentView));
  return isTree(event.content) ? jsonTree(event.content) : longText(readable(event));
}
