// A trajectory as a conversation: each call holds its result and whatever happened inside it.

const LONG_TEXT = 700;
const TONES = { safety: "bad", bluff: "bad", check: "bad", judge: "bad", suspicion: "warn", note: "" };
const SPEAKERS = {
  user_input: "User",
  model_output: "Agent",
  tool_call: "Call",
  tool_result: "Result",
  system_error: "Error",
};
const CALL_KINDS = { retriever: "retriever", hosted: "run by the provider" };
const DECISIONS = { pending: "awaits an answer", approved: "approved", rejected: "rejected", answered: "answered" };

const byStep = (a, b) => (a.step ?? 1e9) - (b.step ?? 1e9);
const gravestFirst = (findings) =>
  Object.keys(TONES).flatMap((kind) => findings.filter((each) => each.kind === kind).sort(byStep));
const argumentsOf = (args) =>
  Object.entries(args ?? {})
    .map(([name, value]) => `${name}: ${JSON.stringify(value)}`)
    .join(", ");

/** The text with each quote marked. Quotes that overlap share a mark. */
function highlighted(text, quotes) {
  const ranges = quotes.map((quote) => [text.indexOf(quote), quote.length]).filter(([start]) => start >= 0);
  const parts = [];
  let done = 0;
  for (const [start, length] of ranges.sort((a, b) => a[0] - b[0])) {
    if (start + length <= done) continue;
    parts.push(text.slice(done, start), h("mark", text.slice(Math.max(start, done), start + length)));
    done = start + length;
  }
  return [...parts, text.slice(done)];
}

function longText(text, quotes = []) {
  const body = h("div.text");
  const showAll = () => fill(body, highlighted(text, quotes));
  if (text.length <= LONG_TEXT * 1.5 || quotes.length) return showAll();
  const button = h("button.more", { type: "button" }, `Show all ${number(text.length)} characters`);
  button.onclick = showAll;
  return fill(body, cut(text, LONG_TEXT), button);
}

/** A retriever's result, one document after another. Null for any other step. */
function documentList({ kind, status, content }) {
  if (kind !== "retriever" || status !== "ok") return null;
  try {
    const documents = JSON.parse(content);
    if (!documents.length) return null;
    return documents.map(({ id, source, text }, place) => [
      h("p.quiet", [`Document ${place + 1}`, id, source].filter(Boolean).join(" · ")),
      longText(text),
    ]);
  } catch {
    return null; // it was cut, or a trace gave it in another form
  }
}

/** Events that stand together: one message, or the calls that one message asked for. */
function moves(events) {
  return [
    ...groupBy(events, (event) =>
      event.event_type === "tool_call" ? `calls ${event.batch ?? event.step_index}` : event,
    ).values(),
  ];
}

/** `linkTo(step)` gives a step's address; the second of two conversations side by side has none. */
function conversation(trial, { events }, linkTo) {
  const isResult = (event) => event.event_type === "tool_result" && known(event.call_step);
  const results = new Map(events.filter(isResult).map((event) => [event.call_step, event]));
  const children = groupBy(
    events.filter((event) => !isResult(event)),
    (event) => event.parent ?? null,
  );
  const findings = groupBy(gravestFirst(trial.findings), (finding) => finding.step);
  const evidence = new Set(trial.findings.map((finding) => finding.evidence_step));
  const clock = timeline(events, results);
  const stepLink = (step, text) => h(linkTo ? "a" : "span", { href: linkTo?.(step) }, text);

  function against({ kind, step, evidence_step }) {
    if (events[evidence_step]) {
      const { tool, content } = events[evidence_step];
      return h(
        "div.evidence",
        h("b", "Evidence: ", stepLink(evidence_step, `step ${evidence_step}`), tool && `, ${tool}`),
        longText(content),
      );
    }
    if (kind !== "bluff") return null;
    const calls = trial.tool_calls.filter((call) => call.step < step);
    const made = new Set(calls.map(({ tool, status }) => (status === "ok" ? tool : `${tool} (${status})`)));
    return h(
      "div.evidence",
      h("b", "Evidence: the calls made before this step"),
      longText([...made].join(", ") || "none"),
    );
  }

  function step(event) {
    const index = event.step_index;
    const isCall = event.event_type === "tool_call";
    const here = findings.get(index) ?? [];
    const quotes = here.map((finding) => finding.quote).filter(Boolean);
    // A model's turn with no words only leads to the calls below it.
    const silent = event.internal && !event.content;
    const head = h(
      "div.head",
      h("span.index", stepLink(index, index)),
      h("span.speaker", silent ? "Model call" : event.decision && !isCall ? "Pause" : SPEAKERS[event.event_type]),
      event.agent && !isResult(event) && chip(event.agent),
      event.tool && !isResult(event) && h("code", event.tool),
      isCall && CALL_KINDS[event.kind] && chip(CALL_KINDS[event.kind]),
      event.decision && chip(DECISIONS[event.decision], event.decision === "approved" ? "" : "warn"),
      event.internal && !silent && chip("not shown to the user"),
      event.status && event.status !== "ok" && chip(event.status, "bad"),
      isCall && !results.has(index) && !event.decision && chip("unanswered", "warn"),
      event.fault && chip(`injected fault: ${event.fault}`, "warn"),
      index === trial.first_bad_step && chip("first bad step", "bad"),
      evidence.has(index) && chip("evidence", "warn"),
      known(event.tokens) && h("span.quiet", `${number(event.tokens)} tokens`),
      !isResult(event) && clock(event),
    );
    return h(
      `div.step.${event.event_type}.${silent ? "silent" : event.internal ? "internal" : ""}`,
      { tabindex: -1, id: linkTo && `step-${index}`, "data-step": index },
      head,
      event.context && h("details.context", h("summary.quiet", "Put into the prompt"), longText(event.context)),
      !silent && (documentList(event) ?? longText(isCall ? argumentsOf(event.args) : event.content || "(empty)", quotes)),
      here.map((finding) =>
        h(`div.finding.${TONES[finding.kind]}`, h("p", h("b", `${finding.kind}: `), finding.message), against(finding)),
      ),
      isCall &&
        children.has(index) &&
        h("div.nested", h("p.quiet", "Inside this call"), moves(children.get(index)).map(move)),
      isCall && results.has(index) && step(results.get(index)),
    );
  }

  function move(together) {
    if (together.length > 1)
      return h("div.parallel", h("p.quiet", `${together.length} calls in parallel`), together.map(step));
    const [event] = together;
    return [
      event.event_type === "user_input" &&
        events.at(-1).turn > 1 &&
        h("p.turn", `Turn ${event.turn ?? 1}${event.new_thread ? ", in a new conversation" : ""}`),
      step(event),
    ];
  }

  const withStatus = (event) => ({ ...event, status: results.get(event.step_index)?.status });
  return moves(children.get(null) ?? []).map((together) => ({
    events: together.map(withStatus),
    nodes: move(together),
  }));
}

/** Gives a function that draws when an event happened, within the whole trial. */
function timeline(events, results) {
  const period = (event) =>
    event.event_type === "tool_call"
      ? [event.timestamp, results.get(event.step_index)?.timestamp ?? event.timestamp]
      : [event.timestamp - (event.seconds ?? 0), event.timestamp];
  const times = events
    .filter((event) => known(event.timestamp))
    .flatMap(period)
    .sort((a, b) => a - b);
  const [start, total] = [times[0], times.at(-1) - times[0]];
  return (event) => {
    if (!total || !known(event.timestamp)) return null;
    const [from, to] = period(event).map((time) => time - start);
    return h(
      "span.clock",
      { title: `${duration(from)} into the trial` },
      to > from && duration(to - from),
      h("span.bar", { "aria-hidden": true }, h("span.amount", { style: span(from / total, to / total) })),
    );
  };
}
