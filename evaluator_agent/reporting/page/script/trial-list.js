// The list of trials, with its filters and search.

const PAGE = 100;
const STATUS_ORDER = { failed: 0, unscored: 1, passed: 2 };
const FILTERS = {
  status: (trial) => [trial.status],
  cause: (trial) => [trial.cause],
  tag: (trial) => trial.tags,
  finding: (trial) => trial.findings.map((finding) => finding.kind),
  scenario: (trial) => [trial.scenario],
  difficulty: (trial) => [trial.difficulty],
};

function filterMenu(trials, name) {
  const counts = new Map();
  for (const trial of trials) {
    for (const value of new Set(FILTERS[name](trial))) if (value) counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  const option = ([value, count]) =>
    h("option", { value }, `${name === "cause" ? label(value) : value} (${number(count)})`);
  const options = [...counts].sort((a, b) => b[1] - a[1]).map(option);
  return (
    counts.size > 0 && h("select", { name, "aria-label": name }, h("option", { value: "" }, `Any ${name}`), options)
  );
}

function trialItem(trial) {
  const gist = (trial.status !== "passed" && gravestFirst(trial.findings)[0]?.message) || trial.answer;
  const item = h(
    "a",
    mark(trial.status),
    h("b", trial.id),
    trial.cause && chip(label(trial.cause), "bad"),
    h("span.gist", cut(gist, 160)),
  );
  item.dataset.trial = trial.id;
  return h("li", item);
}

async function matching(run, trials, query, stale) {
  const filters = Object.keys(FILTERS).filter((name) => query[name]);
  const kept = trials.filter(
    (trial) =>
      (!query.case || trial.case_id === query.case) &&
      filters.every((name) => FILTERS[name](trial).includes(query[name])),
  );
  const text = query.q?.trim().toLowerCase();
  if (!text) return kept;
  const said = await run.search(text, stale);
  const words = (trial) => [
    trial.id,
    trial.case_id,
    trial.scenario,
    ...trial.tags,
    ...trial.findings.map((each) => each.message),
  ];
  return kept.filter((trial) => said.has(trial.id) || words(trial).some((word) => word?.toLowerCase().includes(text)));
}

/** Sets the list up, and gives the function that makes it show a route. */
function makeTrialList(run) {
  const [form, list, more] = ["filters", "trials", "more"].map(byId);
  const trials = [...run.rounds.values()].flat().sort((a, b) => STATUS_ORDER[a.status] - STATUS_ORDER[b.status]);
  let [found, filters] = [[], null];

  function linkItems() {
    const { step, beside, ...query } = route();
    for (const link of list.querySelectorAll("a")) {
      link.href = address({ ...query, view: null, trial: link.dataset.trial });
      link.ariaCurrent = link.dataset.trial === query.trial ? "true" : null;
    }
  }

  function showMore() {
    list.append(...found.slice(list.children.length, list.children.length + PAGE).map(trialItem));
    more.hidden = list.children.length === found.length;
    linkItems();
  }

  async function show({ trial, step, beside, view, ...query }) {
    const asked = address(query);
    if (asked === filters) return linkItems();
    filters = asked;
    for (const field of form.elements) field.value = query[field.name] ?? "";
    const matches = await matching(run, trials, query, () => filters !== asked);
    if (filters !== asked) return;
    found = matches;
    fill(
      byId("found"),
      `${found.length < trials.length ? `${number(found.length)} of ` : ""}${counted(trials.length, "trial")}`,
      query.case && ` · case ${query.case}`,
      asked !== "#" && h("a", { href: address({ view: "trials" }) }, "Clear"),
    );
    fill(list);
    showMore();
  }

  form.append(
    ...Object.keys(FILTERS)
      .map((name) => filterMenu(trials, name))
      .filter(Boolean),
  );
  form.onsubmit = (event) => event.preventDefault();
  form.oninput = ({ target, isComposing }) => {
    if (isComposing) return;
    // Typing should not fill the browser's history.
    history.replaceState(null, "", address({ view: "trials", ...route(), [target.name]: target.value }));
    show(route());
  };
  form.addEventListener("compositionend", form.oninput);
  more.onclick = showMore;
  return show;
}
