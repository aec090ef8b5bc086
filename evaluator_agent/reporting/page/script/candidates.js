// Several candidates: the plot of quality against cost, and one case's trials side by side.

/** Each point's x and y are shares of their axis. */
function plot({ x_title, y_title, x_end, points }) {
  const placed = [];
  const point = ({ name, text, x, y, interval }) => {
    // A name that would cover another goes below it.
    const crowd = placed.filter((other) => Math.abs(other.x - x) < 0.3 && Math.abs(other.y - y) < 0.08).length;
    placed.push({ x, y });
    const said = `${name}: ${text}`;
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
    h("figcaption", `${y_title}, with its 95% interval`),
    h("div.area", { role: "list" }, [0, 0.5, 1].map(tick), points.map(point)),
    h("div.axis", h("span", "0"), h("span", x_title), h("span", x_end)),
  );
}

async function candidateColumn(name, run, query, round) {
  const trials = run?.rounds.get(query.across) ?? [];
  const trial = trials.find((each) => each.round === round);
  const column = (...body) => h("section.candidate", { "aria-current": name === query.candidate ? "true" : null }, body);
  if (!trial) return column(h("h3", name), h("p.quiet", "This page has no such trial."));
  const choice = (each) =>
    h(
      "a.choice",
      { href: address({ ...query, round: each.round }), "aria-current": each === trial ? "true" : null },
      mark(each.status),
      `round ${each.round}`,
    );
  const stats = [
    ...Object.entries(trial.metrics ?? {}).map(([metric, value]) => known(value) && [metric, figure(value)]),
    known(trial.tokens) && ["tokens", number(trial.tokens)],
    known(trial.seconds) && ["time", duration(trial.seconds)],
  ];
  const moves = conversation(trial, await run.trajectory(trial.id));
  return column(
    h("h3", mark(trial.status), name),
    trials.length > 1 && h("p.choices", trials.slice(0, 40).map(choice)),
    statList(stats),
    h(
      "div.conversation",
      moves.map((move) => move.nodes),
    ),
    trial.findings.filter((each) => !known(each.step)).map((each) => h("p.quiet", each.message)),
    trial.opinion?.reason && h("p.quiet", `The judge: ${trial.opinion.reason}`),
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
  const about = await first.case(query.across);
  return [
    h("a", { href: "#" }, "← All cases"),
    h("h2", about?.name ?? query.across),
    about?.expected_result && part("Expected result", longText(about.expected_result)),
    h(
      "div.candidates",
      { tabindex: 0 },
      await Promise.all(columns.map(({ name, run }) => candidateColumn(name, run, query, round))),
    ),
  ];
}
