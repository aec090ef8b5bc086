// Small builders. Text only ever enters the page as text nodes, never as markup.

const UNPRINTABLE = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const byId = (id) => document.getElementById(id);
const known = (value) => value !== null && value !== undefined;
const cut = (text, limit) => (text.length > limit ? `${text.slice(0, limit)}…` : text);
/** In letters, of which a Chinese character takes the room of two. */
const widthOf = (text) => text.length + (text.match(/[\u3000-\u9fff\uff00-\uff60]/g)?.length ?? 0);
const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const printable = (text) => text.replace(UNPRINTABLE, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** h("a.step", {href}, "text", node, [more]). Children that are null, false or empty are left out. */
function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const drawn = tag === "svg" || tag === "polyline";
  const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  const { style = {}, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) if (known(value)) node.setAttribute(key, value);
  for (const [key, value] of Object.entries(style)) node.style.setProperty(key, value);
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child instanceof Node ? child : printable(String(child)));
  }
  return node;
}

/** A status as a shape as well as a colour. */
const mark = (status) => h(`span.mark.${status}`, { role: "img", "aria-label": label(status) });
const chip = (text, tone = "") => h(`span.chip.${tone}`, text);
const along = (share) => `${Math.min(Math.max(share, 0), 1) * 100}%`;
const span = (from, to) => ({ left: along(from), width: along(to - from) });
const part = (title, ...body) => h("section", h("h3", title), body);
const folded = (title, ...body) => h("details", h("summary", title), body);

/** On a phone, a table of many columns shows each row as a card, in which `data-column` names each cell. */
function table(columns, rows, kind = columns.length > 3 ? "cards" : "") {
  const cell = (content, place) => {
    const made = content?.tagName === "TD" ? content : h("td", content);
    made.dataset.column = printable(columns[place]);
    made.classList.toggle("blank", ["", "–"].includes(made.textContent.trim()));
    return made;
  };
  const head = h(
    "tr",
    columns.map((column) => h("th", { scope: "col" }, h("span", column))),
  );
  const body = rows.map((cells) => h("tr", cells.map(cell)));
  return h(`div.scroll.${kind}`, { tabindex: 0 }, h("table", h("thead", head), h("tbody", body)));
}

/** Hides the items past the first few behind a button, and counts those that the file leaves out. */
function showingFirst(count, items, leftOut) {
  const note = leftOut > 0 && h("p.legend", t("and {count} more", { count: number(leftOut) }));
  const rest = [...items].slice(count);
  if (rest.length < 3) return note;
  const button = h("button.more", { type: "button" }, t("Show {count} more", { count: number(rest.length) }));
  const show = () => {
    for (const item of rest) item.hidden = false;
    button.replaceWith(note || "");
  };
  for (const item of rest) Object.assign(item, { hidden: true, show });
  button.onclick = () => {
    show();
    rest[0].tabIndex = -1;
    rest[0].focus();
  };
  return button;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

/** The address of a place in the page. Empty values are left out. */
function address(query) {
  return `#${new URLSearchParams(Object.entries(query).filter(([, value]) => known(value) && value !== ""))}`;
}

const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
