// Renders the outline that the terminal and Markdown reports also show.

const FIRST_ROWS = 10;
const WHOLE_ROWS = 50;
const FIRST_FAILURES = 6;

const cellText = ({ text, link, tone }) => h(`${link ? "a" : "span"}.${tone ?? ""}`, { href: link }, text);

function tableCell(cell, shaded, grid) {
  if (grid && cell.tone)
    return h("td.outcome", h(`a.${cell.tone}`, { href: cell.link }, cell.text, h("small", cell.detail)));
  if (!cell.bar) return h(widthOf(cell.text) > 24 ? "td.prose" : "td.short", cellText(cell));
  if (shaded) return h(`td.shaded.${cell.tone ?? ""}`, { style: { "--share": cell.bar.value } }, cell.text);
  return h("td", h("span.with-bar", cellText(cell), bar(cell.bar)));
}

function dimensionCard({ name, figure, meaning, details, changes }) {
  return h(
    "li.card",
    h(
      "div",
      h("h3", name),
      h(/\d/.test(figure.text) ? "p.figure" : "p.figure.unknown", cellText(figure), " ", h("small", meaning)),
      figure.bar && bar(figure.bar),
      h(
        "ul.details",
        details.map((detail) => h("li", detail)),
      ),
    ),
    changes.length > 0 &&
      h(
        "ul.changes",
        h("li.quiet", t("Baseline → this run")),
        // A card is narrow, so each part of a change gets a line.
        changes.map((each) => h("li", cellText({ ...each, text: each.text.replaceAll(" · ", "\n") }))),
      ),
  );
}

function failureItem({ trial, summary, points, also }) {
  const point = ({ kind, place, message, quote }) =>
    h(
      "li",
      h("span.place", chip(label(kind), TONES[kind]), place.text && cellText(place)),
      h("div", unescaped(message), quote && h("blockquote", quote)),
    );
  const others = also.flatMap((cell, at) => [at ? COMMA : "", cellText(cell)]);
  return h(
    "li",
    h("p", h("b", cellText(trial)), h("span.quiet", summary)),
    h("ul.points", points.map(point), also.length > 0 && h("li", h("span.place.quiet", t("Also in")), h("div", others))),
  );
}

const BLOCKS = {
  Paragraph: ({ text }) => h("p", text),
  Bullets: ({ items }) =>
    h(
      "ul.bullets",
      items.map((item) => h("li", item)),
    ),
  Facts({ title, items }) {
    const fact = ([name, cell]) => h("div", h("dt", name), h("dd", cellText(cell), cell.bar && bar(cell.bar)));
    return h("div.facts", h("h3", title), h("dl", items.map(fact)));
  },
  Dimensions: ({ items }) => h("ul.dimensions", items.map(dimensionCard)),
  Table({ columns, rows, left_out, shaded, whole, grid }) {
    const made = table(
      columns,
      rows.map((cells) => cells.map((cell) => tableCell(cell, shaded, grid))),
      shaded ? "matrix" : grid ? "grid.cards" : undefined,
    );
    return [made, showingFirst(whole ? WHOLE_ROWS : FIRST_ROWS, made.querySelector("tbody").rows, left_out)];
  },
  Failures({ items, left_out }) {
    const list = h("ol.failures", items.map(failureItem));
    return [list, showingFirst(FIRST_FAILURES, list.children, left_out)];
  },
  Chart: chart,
  Plot: plot,
};

function overviewSection({ title, blocks, wide }, place) {
  const body = blocks.map((block) => BLOCKS[block.type](block));
  // Right under the verdict, the cards need no title. Further down, it says which run they are of.
  if (blocks[0].type === "Dimensions") return h("section.wide", h(place ? "h2.over-cards" : "h2.unseen", title), body);
  return h(wide ? "section.card.wide" : "section.card", h("h2", title), body);
}

function overview({ outcome, verdict, reasons, about, sections }) {
  return [
    h(
      `header.verdict.${outcome}`,
      h("h1", h(`span.mark.${outcome}`, { "aria-hidden": true }), verdict),
      reasons.length > 0 &&
        h(
          "ul.bullets",
          reasons.map((reason) => h("li", reason.map(cellText))),
        ),
      h(
        "p.quiet",
        about.split(/(?<= ·) /).map((each) => [h("span", each), " "]),
      ),
    ),
    h("div.sections", sections.map(overviewSection)),
  ];
}
