// Several candidates: the plot of quality against cost, and one case's trials side by side.

/** Each point's x and y are shares of their axis. */
function plot({ x_title, y_title, x_end, points }) {
  const placed = [];
  const point = ({ name, text, x, y, interval }) => {
    // A name that would cover another goes below it.
    const crowd = placed.filter((other) => Math.abs(other.x - x) < 0.3 && Math.abs(other.y - y) < 0.08).length;
    placed.push({ x, y });
    const said = withColon(name, text);
    return h(
      `div.point.${x > 0.6 ? "leftward" : ""}`,
      { role: "listitem", title: said, "aria-label": said, style: { left: along(x), "--crowd": crowd } },
      interval && h("span.range", { style: { bottom: along(interval[0]), height: along(interval[1] - interval[0]) } }),
      h("span.dot", { style: { bottom: along(y) } }, h("span.tag", h("b", name), ` ${text}`)),
    );
  };
  const tick = (share) => h("span.tick", { "aria-hidden": true, style: { bottom: along(share) } }, `${share * 100}%`);
  return h(
    "figure.plot",
    h("figcaption", t("{measure}, with its 95% interval", { measure: y_title })),
    h("div.area", { role: "list" }, [0, 0.5, 1].map(tick), points.map(point)),
    h("div.axis", h("span", "0"), h("span", x_title), h("span", x_end)),
  );
}

async function candidateColumn(name, run, query, round) {
  const trials = run?.rounds.get(query.across) ?? [];
  const trial = trials.find((each) => each.round === round);
  const column = (...body) =>
    h("section.candidate", { "aria-current": name === query.candidate ? "true" : null }, body);
  if (!trial) return column(h("h3", name), h("p.quiet", t("This page has no such trial.")));
  const choice = (each) =>
    h(
      "a.choice",
      { href: address({ ...query, round: each.round }), "aria-current": each === trial ? "true" : null },
      mark(each.status),
      t("round {round}", { round: each.round }),
    );
  const stats = [
    ...Object.entries(trial.metrics ?? {}).map(([metric, value]) => known(value) && [metric, figure(value)]),
    known(trial.tokens) && [t("tokens"), number(trial.tokens)],
    known(trial.seconds) && [t("time"), duration(trial.seconds)],
  ];
  const moves = await conversation(run, trial, await run.trajectory(trial.id));
  return column(
    h("h3", mark(trial.status), name),
    trials.length > 1 && h("p.choices", trials.slice(0, 40).map(choice)),
    statList(stats),
    wholeConversation(moves),
    trial.findings.filter((each) => !known(each.step)).map((each) => h("p.quiet", unescaped(each.message))),
    trial.opinion?.reason && h("p.quiet", t("The judge: {reason}", { reason: trial.opinion.reason })),
  );
}

/** Shows one round of the case `across`: the one asked for, or else the first that the chosen candidate failed. */
async function acrossView(everyRun, query) {
  const [first] = everyRun;
  const columns = (first.report.candidates ?? []).map(({ name, run_id }, index) => ({
    name,
    run: index ? everyRun.find((run) => run.id === run_id) : first,
  }));
  const chosen = columns.filter(({ name }) => !query.candidate || name === query.candidate);
  const trials = chosen.flatMap(({ run }) => run?.rounds.get(query.across) ?? []);
  const round = Number(query.round ?? (trials.find((each) => each.status !== "passed") ?? trials[0])?.round ?? 1);
  const about = (await first.cases()).get(query.across);
  return h(
    "div",
    h("a", { href: "#" }, t("← All cases")),
    h("h2", about?.name ?? query.across),
    about?.expected_result && part(t("Expected result"), longText(about.expected_result)),
    h(
      "div.candidates",
      { tabindex: 0 },
      await Promise.all(columns.map(({ name, run }) => candidateColumn(name, run, query, round))),
    ),
  );
}
