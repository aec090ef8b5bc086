// What a search looks at: the words that a trial's view shows, less the headings and the folded background.

function resultWords(trial) {
  const { steps = [], slots = [], milestones = [] } = trial.detail ?? {};
  const { reason, error, whys = [], claims = [], met_statements = {} } = trial.opinion ?? {};
  return [
    trial.id,
    label(trial.status),
    ...trialLabels(trial),
    ...[trial.cause, trial.ending !== "completed" && trial.ending, trial.recovery, trial.detail?.way_out].map(label),
    ...trial.findings.flatMap(({ kind, rule, message }) => [label(kind), rule, unescaped(message)]),
    ...steps.flatMap((row) => [
      label(row.outcome),
      row.expected_tool && `${row.expected_tool}(${argumentsOf(row.expected_args)})`,
    ]),
    ...slots.flatMap((slot) => [slot.name, label(slot.state), shown(slot.expected)]),
    ...milestones.flatMap((milestone) => [milestone.name, milestone.why_not]),
    ...metricRows(trial).flatMap(([name, , why]) => [name, why]),
    ...[error ?? reason, ...whys, ...Object.keys(met_statements)],
    ...claims.flatMap((claim) => [label(claim.verdict), label(claim.kind), claim.reason, claim.unproved]),
  ];
}

function* trajectoryWords({ events, end_state }) {
  for (const event of events) {
    yield event.event_type === "tool_call" ? argumentsOf(event.args) : readable(event);
    yield* [event.tool, event.agent, event.context];
    for (const [text] of eventChips(event)) yield text;
  }
  for (const name of Object.keys(end_state?.output_files ?? {})) yield* [name, end_state.files?.[name]];
}

/** For each trial that holds the text, the words around its first hit. It gives up once `stale()`. */
async function search(listed, trials, text, stale) {
  const [pattern, hits, cases] = [loosely(text), new Map(), new Map()];
  function look(id, words, said) {
    for (const word of hits.has(id) ? [] : words) {
      const at = typeof word === "string" ? printable(word).search(pattern) : -1;
      if (at >= 0) return hits.set(id, { word, at, said });
    }
  }
  const wanted = new Set(trials.map((trial) => trial.id));
  for (const run of listed) {
    for (const [id, about] of await run.cases()) cases.set(id, about);
    for await (const chunk of run.trajectories()) {
      if (stale()) return hits;
      for (const [id, trajectory] of chunk) if (wanted.has(id)) look(id, trajectoryWords(trajectory), true);
    }
  }
  for (const trial of trials) {
    const about = cases.get(trial.case_id);
    if (!hits.has(trial.id)) look(trial.id, [about?.name, about?.expected_result, ...resultWords(trial)]);
  }
  return hits;
}

const excerpt = ({ word, at }) => (at > 7 ? `…${printable(word).slice(at - 6)}` : word);

/** Marks and unfolds the hits in a trial's view. */
function markHits(view, text) {
  const skip = "button, h3, th, dt, .back, .choices, .side, .parting, .background, .clock, .index, .speaker";
  markAll(view, loosely(text), "hit", { skip }).forEach(unfold);
}
