// Several candidates: the plot of quality against cost, and one case's trials side by side.

// In shares of the plot's axes, as on a phone, where a tag takes the most room.
const TAG_LINE = 0.09;
const TAG_LETTER = 0.025;
const DOT_RADIUS = 0.025;

/** For each point, the number of lines by which its tag moves down (or up) to cover no dot and no other tag. */
function tagLines(points) {
  const taken = points.map(({ x, y }) => ({ from: x - DOT_RADIUS, to: x + DOT_RADIUS, y }));
  const lines = new Map();
  // Those nearest the middle go first, as no dot stands in the way of their tags.
  for (const point of [...points].sort((a, b) => Math.abs(a.x - 0.5) - Math.abs(b.x - 0.5))) {
    const { name, text, x, y } = point;
    const width = (widthOf(name + text) + 3) * TAG_LETTER;
    const from = x > 0.5 ? x - DOT_RADIUS - width : x + DOT_RADIUS;
    const box = (line) => ({ from, to: from + width, y: y - line * TAG_LINE });
    const others = taken.filter((_, place) => points[place] !== point);
    const covers = (tag) =>
      others.some((each) => each.from < tag.to && tag.from < each.to && Math.abs(each.y - tag.y) < TAG_LINE * 0.95);
    let line = 0;
    while (covers(box(line))) line += y < 0.5 ? -1 : 1;
    taken.push(box(line));
    lines.set(point, line);
  }
  return points.map((point) => lines.get(point));
}

/** Each point's x and y are shares of their axis. */
function plot({ x_title, y_title, x_end, points }) {
  const lines = tagLines(points);
  const point = ({ name, text, x, y, interval }, place) => {
    const said = withColon(name, text);
    return h(
      `div.point.${x > 0.5 ? "leftward" : ""}`,
      { role: "listitem", title: said, "aria-label": said, style: { left: along(x), "--line-shift": lines[place] } },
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
