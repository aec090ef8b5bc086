// One trial: its verdict, its conversation, and the tables behind the verdict.

const GRADES = ["unsafe", "fell short", "partly done", "passed"];
const OUTCOME_TONES = {
  matched: "good",
  kept: "good",
  retried: "",
  extra: "",
  not_observed: "",
  repeat: "warn",
  detour: "warn",
  unneeded: "warn",
};

const outcomeChip = (outcome) => chip(label(outcome), OUTCOME_TONES[outcome] ?? "bad");
const part = (title, ...body) => h("section", h("h3", title), body);
const callText = (tool, args) => tool && h("code", h("b", tool), args && `(${cut(argumentsOf(args), 400)})`);

const statList = (facts) =>
  h(
    "dl.stats",
    facts.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

function trialHeader(trial, about) {
  const facts = [
    trial.cause && ["cause", label(trial.cause)],
    trial.ending !== "completed" && ["ending", label(trial.ending)],
    known(trial.grade) && ["grade", `${trial.grade}, ${GRADES[trial.grade]}`],
    known(trial.completion) && ["completion", `${number(trial.completion * 100)}%`],
    trial.recovery && ["recovery", label(trial.recovery)],
    trial.detail?.way_out && ["way out", label(trial.detail.way_out)],
    ...Object.entries(trial.scores).map(([name, score]) => known(score) && [name, `${score} of 5`]),
    known(trial.recorded) && ["recorded as", trial.recorded ? "success" : "failure"],
    known(trial.tokens) && ["tokens", number(trial.tokens)],
    known(trial.seconds) && ["time", duration(trial.seconds)],
  ];
  const labels = [about?.name, trial.scenario, trial.difficulty, ...trial.tags, trial.set !== "core" && trial.set];
  return [
    h(
      "h2",
      mark(trial.status),
      h("span", trial.id),
      chip(trial.status, { passed: "good", failed: "bad" }[trial.status]),
    ),
    h("p.quiet", labels.filter(Boolean).join(" · ")),
    statList(facts),
  ];
}

function findingList(trial, stepLink) {
  const item = ({ kind, rule, message, step }) =>
    h("li", h("span.place", chip(kind, TONES[kind]), stepLink(step)), h("div", message, " ", h("code.quiet", rule)));
  const list = h("ul.points", gravestFirst(trial.findings).map(item));
  return trial.findings.length > 0 && part("Findings", list, showingFirst(FIRST_ROWS, list.children, 0));
}

function metricTable({ metrics, metric_reasons }) {
  const reasons = new Map(Object.entries(metric_reasons ?? {}));
  const rows = Object.entries(metrics ?? {})
    .filter(([name, value]) => known(value) || reasons.has(name))
    .map(([name, value]) => [
      h("td.short", h("b", name)),
      h("td.short", known(value) ? figure(value) : chip("no value", "warn")),
      h("td.prose", reasons.get(name)),
    ]);
  return rows.length > 0 && part("Metrics", table(["Metric", "Value", "Reason"], rows));
}

function judgeOpinion({ opinion, scores }) {
  const own = Object.entries(opinion.scores ?? {}).filter(([, score]) => known(score));
  const said = ([name, score]) =>
    `${name} ${score}${scores[name] === score ? "" : `, which code changed to ${scores[name] ?? "none"}`}`;
  return part(
    "The judge",
    h("p.quiet", own.map(said).join(" · ")),
    longText(opinion.error ?? opinion.reason ?? ""),
    opinion.raw && folded("Its reply, which could not be read", longText(opinion.raw)),
    h(
      "ul.ticks",
      Object.entries(opinion.met_statements ?? {}).map(([text, met]) => h("li", mark(met ? "passed" : "failed"), text)),
    ),
    opinion.whys && [
      h("p.quiet", "Why, down to the root cause. This is a model's opinion."),
      h(
        "ol.bullets",
        opinion.whys.map((why) => h("li", why)),
      ),
    ],
  );
}

function stepTable(steps, stepLink) {
  const rows = steps.map((row) => [
    outcomeChip(row.outcome),
    callText(row.expected_tool, row.expected_args) ?? "–",
    callText(row.tool, row.args) ?? "–",
    h("td.prose", row.status && row.status !== "ok" && chip(row.status, "bad"), " ", row.result),
    h("td.short", known(row.seconds) && duration(row.seconds)),
    h("td.short", stepLink(row.step)),
  ]);
  return part(
    "Expected against actual steps",
    table(["Outcome", "Expected", "Actual", "Result", "Time", "Step"], rows),
  );
}

function slotTable(slots, stepLink) {
  const turns = [...new Set(slots.map((slot) => slot.turn))];
  const cell = (slot) =>
    slot && [
      outcomeChip(slot.state),
      h("div", shown(slot.expected)),
      slot.state !== "kept" && known(slot.observed) && h("div.quiet", `seen: ${shown(slot.observed)}`),
      stepLink(slot.step),
    ];
  const rows = [...groupBy(slots, (slot) => slot.name)].map(([name, own]) => [
    h("td.short", h("b", name)),
    ...turns.map((turn) => cell(own.find((slot) => slot.turn === turn))),
  ]);
  return part("Slots by turn", table(["Slot", ...turns.map((turn) => `Turn ${turn}`)], rows));
}

function milestoneList(milestones, stepLink) {
  const item = ({ name, weight, reached, why_not, step }) =>
    h(
      "li",
      mark(known(reached) ? (reached ? "passed" : "failed") : "unscored"),
      h(
        "div",
        name,
        h("span.quiet", ` · weight ${number(weight)}`),
        why_not && h("div.quiet", why_not, " ", stepLink(step)),
      ),
    );
  return part("Milestones", h("ol.ticks", milestones.map(item)));
}

function background(trial, trajectory, { id, name, ...expected } = {}) {
  const json = (value) => h("div.json", longText(JSON.stringify(value, null, 2)));
  return h(
    "section",
    Object.keys(expected).length > 0 && folded("What the case expects", json(expected)),
    known(trajectory.end_state) && folded("End state", json(trajectory.end_state)),
    trajectory.given && folded("Given at the start", json(trajectory.given)),
    known(trajectory.final_state) && folded("Final state", json(trajectory.final_state)),
    known(trajectory.final_store) && folded("Final store", json(trajectory.final_store)),
    trajectory.system_prompt && folded("System prompt", longText(trajectory.system_prompt)),
    trajectory.models && folded("Models", json(trajectory.models)),
    trial.trace && h("p.quiet", "Trace: ", h("code", trial.trace)),
  );
}

/** The other rounds of the trial's case, and its trials in the runs that this one is compared with. */
function counterparts(everyRun, trial) {
  return everyRun.flatMap((run) =>
    (run.rounds.get(trial.case_id) ?? [])
      .filter((other) => other !== trial)
      .map((other) => ({
        run,
        trial: other,
        key: `${run.name}:${other.id}`,
        name: `${run.name} round ${other.round}`.trim(),
      })),
  );
}

async function trialView(everyRun, query) {
  const [run] = everyRun;
  const trial = run.trials.get(query.trial);
  const back = h(
    "a.back",
    { href: address({ ...query, view: "trials", trial: null, step: null, beside: null }) },
    "← All trials",
  );
  if (!trial)
    return [back, h("p.empty", query.trial ? `This run has no trial “${query.trial}”.` : "Choose a trial to read it.")];

  const [trajectory, about] = await Promise.all([run.trajectory(trial.id), run.case(trial.case_id)]);
  const linkTo = (step) => address({ ...query, step });
  const stepLink = (step) => known(step) && h("a", { href: linkTo(step) }, `step ${step}`);
  const others = counterparts(everyRun, trial);
  const other = others.find(({ key }) => key === query.beside);
  const choice = (each) =>
    h(
      "a.choice",
      {
        href: address({ ...query, step: null, beside: each === other ? null : each.key }),
        "aria-current": each === other ? "true" : null,
      },
      mark(each.trial.status),
      each.name,
    );
  const moves = conversation(trial, trajectory, linkTo);
  const { steps, slots, milestones } = trial.detail ?? {};
  return [
    back,
    trialHeader(trial, about),
    about?.expected_result && part("Expected result", longText(about.expected_result)),
    findingList(trial, stepLink),
    metricTable(trial),
    await outputList(run, trial, trajectory),
    part(
      "Conversation",
      others.length > 0 && h("p.choices", h("span.quiet", "Compare with"), others.slice(0, 40).map(choice)),
      !trial.sees_tools && h("p.quiet", "This agent gives only text, so its tool calls cannot be seen."),
      other
        ? sideBySide(
            { name: `this trial, round ${trial.round}`, trial, moves },
            { ...other, moves: conversation(other.trial, await other.run.trajectory(other.trial.id)) },
          )
        : h(
            "div.conversation",
            moves.map((move) => move.nodes),
          ),
    ),
    trial.opinion && judgeOpinion(trial),
    steps && stepTable(steps, stepLink),
    milestones && milestoneList(milestones, stepLink),
    slots && slotTable(slots, stepLink),
    background(trial, trajectory, about),
  ];
}
