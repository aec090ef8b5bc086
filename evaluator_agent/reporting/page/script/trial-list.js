// The list of trials, with its filters and search.

const PAGE = 100;
const NAMED_CASES = 3;
const STATUS_ORDER = { failed: 0, unscored: 1, passed: 2 };
const asWritten = (value) => value;
// Each has its name, its empty choice, a trial's values, and the words for a value.
const FILTERS = {
  status: [t("status"), t("Any status"), (trial) => [trial.status], label],
  cause: [t("cause"), t("Any cause"), (trial) => [trial.cause], label],
  tag: [t("tag"), t("Any tag"), (trial) => trial.tags, asWritten],
  finding: [t("finding"), t("Any finding"), (trial) => trial.findings.map((finding) => finding.kind), label],
  scenario: [t("scenario"), t("Any scenario"), (trial) => [trial.scenario], asWritten],
  difficulty: [t("difficulty"), t("Any difficulty"), (trial) => [trial.difficulty], label],
};

function filterMenu(trials, name) {
  const [title, any, valuesOf, words] = FILTERS[name];
  const counts = new Map();
  for (const trial of trials) {
    for (const value of new Set(valuesOf(trial))) if (value) counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  const option = ([value, count]) => h("option", { value }, withRemark(words(value), number(count)));
  const options = [...counts].sort((a, b) => b[1] - a[1]).map(option);
  return counts.size > 0 && h("select", { name, "aria-label": title }, h("option", { value: "" }, any), options);
}

function trialItem(trial, hit, text) {
  const finding = trial.status !== "passed" && gravestFirst(trial.findings)[0];
  const usual = finding ? unescaped(finding.message) : readable({ event_type: "model_output", content: trial.answer });
  // A hit in a label says less than the usual line does.
  const gist = hit && (hit.said || (widthOf(hit.word) > 24 && hit.word !== trial.id)) ? excerpt(hit) : usual;
  const tool = !hit && trial.cause_tool && [h("code", trial.cause_tool), " · "];
  const cause = trial.cause && [chip(label(trial.cause), "bad"), " ", tool];
  const item = h(
    "a",
    { "data-trial": trial.id },
    mark(trial.status),
    h("b", trial.id),
    h("span.gist", cause, cut(gist, 160)),
  );
  if (hit) markAll(item, loosely(text), "hit");
  return h("li", item);
}

/** The ids in a route's JSON list. */
function idsIn(list) {
  try {
    return [...JSON.parse(list ?? "[]")];
  } catch {
    return [];
  }
}

/** The ids of the cases that a route is narrowed to: one `case`, or a list of `cases`. */
const casesOf = (query) => (query.case ? [query.case] : idsIn(query.cases));

async function matching(listed, trials, query, stale) {
  const filters = Object.keys(FILTERS).filter((name) => query[name]);
  const [cases, ids] = [casesOf(query), idsIn(query.ids)];
  const kept = trials.filter(
    (trial) =>
      (!cases.length || cases.includes(trial.case_id)) &&
      (!ids.length || ids.includes(trial.id)) &&
      filters.every((name) => FILTERS[name][2](trial).includes(query[name])),
  );
  const hits = query.q?.trim() ? await search(listed, kept, query.q, stale) : null;
  return { found: hits ? kept.filter((trial) => hits.has(trial.id)) : kept, hits, text: query.q };
}

function listStatus(listed, found, total, query) {
  const cases = casesOf(query);
  const parts = [
    found < total
      ? plural("{found} of {count} trial", "{found} of {count} trials", total, { found: number(found) })
      : plural("{count} trial", "{count} trials", total),
    ...listed.map((run) => run.name || (listed.length > 1 && t("this run"))),
    ...(cases.length > NAMED_CASES
      ? [plural("{count} case", "{count} cases", cases.length)]
      : cases.map((id) => t("case {case}", { case: id }))),
  ];
  return parts.filter(Boolean).join(" · ");
}

/** Sets the list up. `show` makes it show a route, and `move` opens the next or the previous trial. */
function makeTrialList(everyRun) {
  const [form, list, earlier, more] = ["filters", "trials", "earlier", "more"].map(byId);
  const placeholder = t("Search ids, findings and conversations");
  const box = h("input", { type: "search", name: "q", placeholder, "aria-label": t("Search"), autocomplete: "off" });
  let [runIds, trials, filters, matches, ready] = [null, [], null, { found: [] }, null];
  let [from, to, lastRead] = [0, 0, null]; // only the matches from `from` to `to` are drawn

  const linkTo = (trial) => address({ ...route(), view: null, step: null, mark: null, beside: null, trial });
  const idsOf = (listed) => listed.map((run) => run.id).join();
  const placeOf = (trial) => matches.found.indexOf(trial);

  function draw(start, end) {
    const { found, hits, text } = matches;
    const items = (first, last) => found.slice(first, last).map((each) => trialItem(each, hits?.get(each.id), text));
    if (start > to || end < from) {
      [from, to] = [start, start];
      fill(list);
    }
    list.prepend(...items(start, from));
    list.append(...items(to, end));
    [from, to] = [Math.min(from, start), Math.min(Math.max(to, end), found.length)];
    [earlier.hidden, more.hidden] = [from === 0, to === found.length];
    const current = locate(everyRun, route()).trial?.id;
    for (const link of list.querySelectorAll("a")) {
      link.href = linkTo(link.dataset.trial);
      link.ariaCurrent = link.dataset.trial === current ? "true" : null;
    }
  }

  async function filter(listed, query, asked) {
    if (idsOf(listed) !== runIds) {
      runIds = idsOf(listed);
      trials = listed.flatMap((run) => [...run.rounds.values()].flat());
      trials.sort((a, b) => STATUS_ORDER[a.status] - STATUS_ORDER[b.status]);
      fill(
        form,
        box,
        Object.keys(FILTERS).map((name) => filterMenu(trials, name)),
      );
    }
    for (const field of form.elements) field.value = query[field.name] ?? "";
    if (query.q) fill(byId("found"), t("Searching…"));
    const result = await matching(listed, trials, query, () => filters !== asked);
    if (filters !== asked) return;
    [matches, from, to] = [result, 0, 0];
    const clear = address(query) !== "#" && h("a", { href: address({ view: "trials" }) }, t("Clear"));
    fill(byId("found"), listStatus(listed, result.found.length, trials.length, query), clear);
    fill(list);
  }

  async function show(whole, returning) {
    const { listed, trial } = locate(everyRun, whole);
    const query = { ...whole, trial: null, step: null, mark: null, beside: null, view: null };
    const asked = address({ ...query, run: idsOf(listed) });
    if (asked !== filters) ready = filter(listed, query, (filters = asked));
    await ready;
    if (asked !== filters) return;
    const at = placeOf(trial ?? (returning ? lastRead : null));
    const start = at < 0 ? from : at - (at % PAGE);
    draw(start, start + PAGE);
    list.children[at - from]?.scrollIntoView({ block: "nearest" });
    lastRead = trial ?? lastRead;
  }

  async function move(by) {
    await ready;
    const next = matches.found[placeOf(locate(everyRun, route()).trial) + by];
    if (next) go(linkTo(next.id));
  }

  byId("finder").ariaLabel = t("Trials");
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = ({ target, isComposing }) => {
    if (isComposing) return;
    const query = { view: "trials", ...route(), step: null, mark: null, [target.name]: target.value };
    go(address(query), { typing: target === box, quietly: true });
  };
  form.addEventListener("compositionend", form.oninput);
  fill(earlier, t("Show earlier")).onclick = () => draw(Math.max(from - PAGE, 0), to);
  fill(more, t("Show more")).onclick = () => draw(from, to + PAGE);
  return { show, move };
}
