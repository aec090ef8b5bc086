// Charts, built of positioned elements so that their text keeps its size at any width.

const FIRST_CASES = 60;
const MAX_CASES = 300;
const BINS = 24;

/** A share from 0 to 1, with its interval and the baseline's value where they are known. */
function bar({ value, interval, reference }) {
  return h(
    "span.bar",
    { "aria-hidden": true },
    interval
      ? [h("span.range", { style: span(...interval) }), h("span.dot", { style: { left: along(value) } })]
      : h("span.amount", { style: span(0, value) }),
    known(reference) && h("span.reference", { style: { left: along(reference) } }),
  );
}

/** Each point is a name and a cell with a bar. */
function lineChart(points) {
  const place = (index) => (index + 0.5) / points.length;
  const line = points.map(([, cell], index) => `${place(index)},${1 - cell.bar.value}`).join(" ");
  const labelled = (index) => (points.length - 1 - index) % Math.ceil(points.length / 6) === 0;
  const columns = points.map(
    (
      [
        name,
        {
          text,
          bar: { value, interval },
        },
      ],
      index,
    ) =>
      h(
        "div.point",
        { role: "listitem", title: withColon(name, text), "aria-label": withColon(name, text) },
        interval &&
          h("span.range", { style: { bottom: along(interval[0]), height: along(interval[1] - interval[0]) } }),
        h("span.dot", { style: { bottom: along(value) } }, labelled(index) && h("b", text)),
        labelled(index) && h("span.name", name),
      ),
  );
  return h(
    "div.line-chart",
    { role: "list" },
    h("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": true }, h("polyline", { points: line })),
    columns,
  );
}

/** Cases that pass only sometimes come first: a table of failures does not show them. */
function roundsChart(run) {
  const rank = (statuses) =>
    statuses.has("failed") ? (statuses.has("passed") ? 0 : 1) : statuses.has("unscored") ? 2 : 3;
  const cases = [...run.rounds].map(([id, trials]) => ({
    id,
    trials,
    rank: rank(new Set(trials.map((trial) => trial.status))),
  }));
  const round = (trial) => {
    const name = withColon(trial.id, label(trial.status));
    return h("a", { href: address({ trial: trial.id }), title: name, "aria-label": name }, mark(trial.status));
  };
  const row = ({ id, trials }) =>
    h(
      "li",
      // Long ids tend to differ at their ends.
      h("a.case", { href: address({ case: id }), title: id }, id.length > 24 ? `…${id.slice(-22)}` : id),
      h("span.marks", trials.slice(0, 30).map(round), trials.length > 30 && "…"),
    );
  const list = h(
    "ul.rounds",
    cases
      .sort((a, b) => a.rank - b.rank)
      .slice(0, MAX_CASES)
      .map(row),
  );
  return [
    list,
    showingFirst(FIRST_CASES, list.children, cases.length - MAX_CASES),
    h(
      "p.legend",
      ["passed", "failed", "unscored"].map((status) => h("span", mark(status), " ", label(status))),
    ),
  ];
}

/** How a trial's `tokens` or `seconds` are spread. The last bin also takes the top 1%, which would flatten the rest. */
function spreadChart(run, field) {
  const format = field === "seconds" ? duration : number;
  const trials = run.report.trials.filter((trial) => known(trial[field])).sort((a, b) => a[field] - b[field]);
  const quantile = (share) => trials[Math.max(Math.ceil(share * trials.length) - 1, 0)][field];
  const [low, high] = [quantile(0), quantile(0.99)];
  const width = (high - low) / BINS || 1;
  const bins = groupBy(trials, (trial) => Math.min(Math.floor((trial[field] - low) / width), BINS - 1));
  const tallest = Math.max(...[...bins.values()].map((bin) => bin.length));
  const column = (_, index) => {
    const bin = bins.get(index);
    const title =
      bin &&
      plural("{low} to {high}: {count} trial", "{low} to {high}: {count} trials", bin.length, {
        low: format(bin[0][field]),
        high: format(bin.at(-1)[field]),
      });
    return h("span", { title, style: { height: bin ? `max(2px, ${along(bin.length / tallest)})` : 0 } });
  };
  return [
    h("div.histogram", { "aria-hidden": true }, Array.from({ length: BINS }, column)),
    h("div.axis", { "aria-hidden": true }, h("span", format(low)), h("span", format(high), high < quantile(1) && "+")),
    h(
      "p.legend",
      h("span", t("median {value}", { value: h("b", format(quantile(0.5))) })),
      h("span", t("95th percentile {value}", { value: h("b", format(quantile(0.95))) })),
      h(
        "span",
        t("most {value}", { value: h("a", { href: address({ trial: trials.at(-1).id }) }, format(quantile(1))) }),
      ),
    ),
  ];
}

function chart({ kind, title, points }) {
  const body = h("div");
  if (kind === "line") fill(body, lineChart(points));
  else runs.then(([run]) => fill(body, kind === "rounds" ? roundsChart(run) : spreadChart(run, kind)));
  return h("figure", title && h("figcaption", title), body);
}
