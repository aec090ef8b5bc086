// One trial: its verdict, its conversation, and the tables behind the verdict.

const GRADES = [t("0, unsafe"), t("1, fell short"), t("2, partly done"), t("3, passed")];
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
const callText = (tool, args) => tool && h("code", h("b", tool), args && `(${cut(argumentsOf(args), 400)})`);

const statList = (facts) =>
  h(
    "dl.stats",
    facts.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );

const trialLabels = (trial) => [
  trial.scenario,
  label(trial.difficulty),
  ...trial.tags,
  trial.set !== "core" && label(trial.set),
];

function trialHeader(run, trial, about, { events }) {
  const agents = agentsOf(events);
  const facts = [
    run.name && [t("run"), run.name],
    trial.cause && [t("cause"), label(trial.cause)],
    trial.ending !== "completed" && [t("ending"), label(trial.ending)],
    known(trial.grade) && [t("grade"), GRADES[trial.grade]],
    known(trial.completion) && [t("completion"), `${number(trial.completion * 100)}%`],
    trial.recovery && [t("recovery"), label(trial.recovery)],
    trial.detail?.way_out && [t("way out"), label(trial.detail.way_out)],
    ...Object.entries(trial.scores).map(([name, score]) => known(score) && [label(name), t("{score} of 5", { score })]),
    known(trial.recorded) && [t("recorded as"), trial.recorded ? t("success") : t("failure")],
    known(trial.tokens) && [t("tokens"), number(trial.tokens)],
    known(trial.seconds) && [t("time"), duration(trial.seconds)],
    agents.length > 1 && [t("agents"), agents.join(COMMA)],
  ];
  return [
    h(
      "h2",
      mark(trial.status),
      h("span", trial.id),
      chip(label(trial.status), { passed: "good", failed: "bad" }[trial.status]),
    ),
    h("p.quiet", [about?.name, ...trialLabels(trial)].filter(Boolean).join(" · ")),
    statList(facts),
  ];
}

function findingList(findings, stepLink) {
  const item = ({ kind, rule, message, step, source }) =>
    h(
      "li",
      h("span.place", chip(label(kind), TONES[kind]), stepLink(step, source)),
      h("div", unescaped(message), " ", h("code.quiet", rule)),
    );
  const list = h("ul.points", findings.map(item));
  return findings.length > 0 && part(t("Findings"), list, showingFirst(FIRST_ROWS, list.children, 0));
}

/** The name, value and reason of each metric that has either. */
function metricRows({ metrics, metric_reasons }) {
  const reasons = new Map(Object.entries(metric_reasons ?? {}));
  return Object.entries(metrics ?? {})
    .filter(([name, value]) => known(value) || reasons.has(name))
    .map(([name, value]) => [name, value, reasons.get(name)]);
}

function metricTable(trial) {
  const rows = metricRows(trial).map(([name, value, reason]) => [
    h("td.short", h("b", name)),
    h("td.short", known(value) ? figure(value) : chip(t("no value"), "warn")),
    h("td.prose", reason),
  ]);
  return rows.length > 0 && part(t("Metrics"), table([t("Metric"), t("Value"), t("Reason")], rows));
}

function stepTable(steps, { events }, stepLink) {
  const results = new Map(events.map((event) => [event.call_step, event]));
  const result = (row) =>
    known(row.step) && results.has(row.step) ? cut(readable(results.get(row.step)), 120) : row.result;
  const rows = steps.map((row) => [
    outcomeChip(row.outcome),
    callText(row.expected_tool, row.expected_args) ?? "–",
    callText(row.tool, row.args) ?? "–",
    h("td.prose", row.status && row.status !== "ok" && chip(label(row.status), "bad"), " ", result(row)),
    h("td.short", known(row.seconds) && duration(row.seconds)),
    h("td.short", stepLink(row.step)),
  ]);
  return part(
    t("Expected against actual steps"),
    table([t("Outcome"), t("Expected"), t("Actual"), t("Result"), t("Time"), t("Step")], rows),
  );
}

function slotTable(slots, stepLink) {
  const turns = [...new Set(slots.map((slot) => slot.turn))];
  const cell = (slot) =>
    slot && [
      outcomeChip(slot.state),
      h("div", shown(slot.expected)),
      slot.state !== "kept" &&
        known(slot.observed) &&
        h("div.quiet", t("seen: {value}", { value: shown(slot.observed) })),
      stepLink(slot.step),
    ];
  const rows = [...groupBy(slots, (slot) => slot.name)].map(([name, own]) => [
    h("td.short", h("b", name)),
    ...turns.map((turn) => cell(own.find((slot) => slot.turn === turn))),
  ]);
  return part(t("Slots by turn"), table([t("Slot"), ...turns.map((turn) => t("Turn {turn}", { turn }))], rows));
}

function milestoneList(milestones, stepLink) {
  const item = ({ name, weight, reached, why_not, step }) =>
    h(
      "li",
      mark(known(reached) ? (reached ? "passed" : "failed") : "unscored"),
      h(
        "div",
        name,
        h("span.quiet", " · ", t("weight {weight}", { weight: number(weight) })),
        why_not && h("div.quiet", unescaped(why_not), " ", stepLink(step)),
      ),
    );
  return part(t("Milestones"), h("ol.ticks", milestones.map(item)));
}

function background(trial, trajectory, { id, name, images, ...expected } = {}) {
  return h(
    "section.background",
    Object.keys(expected).length > 0 && folded(t("What the case expects"), valueView(expected)),
    known(trajectory.end_state) && folded(t("End state"), valueView(trajectory.end_state)),
    trajectory.given && folded(t("Given at the start"), valueView(trajectory.given)),
    known(trajectory.final_state) && folded(t("Final state"), valueView(trajectory.final_state)),
    known(trajectory.final_store) && folded(t("Final store"), valueView(trajectory.final_store)),
    trajectory.system_prompt && folded(t("System prompt"), longText(trajectory.system_prompt)),
    trajectory.models && folded(t("Models"), valueView(trajectory.models)),
    trial.trace && h("p.quiet", t("Trace: {path}", { path: h("code", trial.trace) })),
  );
}

const roundName = ({ name }, { round }) =>
  name ? t("{run} round {round}", { run: name, round }) : t("round {round}", { round });

/** The other rounds of the trial's case, and its trials in the runs that this one is compared with. */
function counterparts(everyRun, trial) {
  return everyRun.flatMap((run) =>
    (run.rounds.get(trial.case_id) ?? [])
      .filter((other) => other !== trial)
      .map((other) => ({ run, trial: other, key: `${run.key}:${other.id}`, name: roundName(run, other) })),
  );
}

/** `beside` is a counterpart's key, or a run's id: a trial then meets its own round, and a case another outcome. */
function chosenCounterpart(others, trial, query) {
  const ofRun = others.filter(({ run }) => query.beside && run.id === query.beside);
  const suits = ({ id, status }) => (query.trial === trial.id ? id === trial.id : status !== trial.status);
  return others.find(({ key }) => key === query.beside) ?? ofRun.find((each) => suits(each.trial)) ?? ofRun[0];
}

async function conversationPart(everyRun, run, trial, trajectory, query, linkTo) {
  const others = counterparts(everyRun, trial);
  const other = chosenCounterpart(others, trial, query);
  const choice = (each) =>
    h(
      "a.choice",
      {
        href: address({ ...query, beside: each === other ? null : each.key }),
        "aria-current": each === other ? "true" : null,
      },
      mark(each.trial.status),
      each.name,
    );
  const moves = await conversation(run, trial, trajectory, linkTo);
  const theirs = other && (await conversation(other.run, other.trial, await other.run.trajectory(other.trial.id)));
  const name = t("this trial, round {round}", { round: trial.round });
  return part(
    t("Conversation"),
    others.length > 0 && h("p.choices", h("span.quiet", t("Compare with")), others.slice(0, 40).map(choice)),
    !trial.sees_tools && h("p.quiet", t("This agent gives only text, so its tool calls cannot be seen.")),
    other ? sideBySide({ name, trial, moves }, { ...other, moves: theirs }) : wholeConversation(moves),
  );
}

/** The view's `data-flagged` is the step of the gravest finding, at which it opens. */
async function trialView(everyRun, { step, mark, ...query }) {
  const { run, trial } = locate(everyRun, query);
  const back = h(
    "a.back",
    { href: address({ ...query, view: "trials", trial: null, beside: null }) },
    t("← All trials"),
  );
  if (!trial) {
    const why = query.trial ? t("This run has no trial “{trial}”.", query) : t("Choose a trial to read it.");
    return h("div", back, h("p.empty", why));
  }
  const [trajectory, cases] = await Promise.all([run.trajectory(trial.id), run.cases()]);
  const about = cases.get(trial.case_id);
  const linkTo = (step, mark) => address({ ...query, step, mark });
  const stepLink = (step, mark) => known(step) && h("a", { href: linkTo(step, mark) }, stepName(step));
  const { findings } = citations(trial);
  const { steps, slots, milestones } = trial.detail ?? {};
  const view = h(
    "div",
    { "data-flagged": findings.find((each) => each.kind !== "note" && known(each.step))?.step },
    back,
    trialHeader(run, trial, about, trajectory),
    about?.expected_result && part(t("Expected result"), longText(about.expected_result)),
    findingList(findings, stepLink),
    metricTable(trial),
    await outputList(run, trial, trajectory),
    await conversationPart(everyRun, run, trial, trajectory, query, linkTo),
    trial.opinion && judgeOpinion(trial, stepLink),
    steps && stepTable(steps, trajectory, stepLink),
    milestones && milestoneList(milestones, stepLink),
    slots && slotTable(slots, stepLink),
    background(trial, trajectory, about),
  );
  markHits(view, query.q);
  return view;
}
