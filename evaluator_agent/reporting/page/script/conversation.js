// A trajectory as a conversation: each call holds its result and whatever happened inside it.

const SPEAKERS = {
  user_input: t("User"),
  model_output: t("Agent"),
  tool_call: t("Call"),
  tool_result: t("Result"),
  system_error: t("Error"),
};
const AGENT_COLOURS = 5;

/** The text and tone of each chip that an event gives by itself. */
const eventChips = ({ event_type, kind, decision, internal, content, status, fault }) =>
  [
    event_type === "tool_call" && kind && kind !== "control" && [label(kind)],
    decision && [label(decision), decision === "approved" ? "" : "warn"],
    internal && content && [t("not shown to the user")],
    status && status !== "ok" && [label(status), "bad"],
    fault && [t("injected fault: {fault}", { fault: label(fault) }), "warn"],
  ].filter(Boolean);

/** A model's turn with no words only leads to the calls below it. */
const isSilent = (event) => event?.internal && !event.content;
const agentsOf = (events) => [...new Set(events.map((event) => event.agent).filter(Boolean))];
const stepName = (step) => t("step {step}", { step });

/** Events that stand together: one message, or the calls that one message asked for. */
function moves(events) {
  return [
    ...groupBy(events, (event) =>
      event.event_type === "tool_call" ? `calls ${event.batch ?? event.step_index}` : event,
    ).values(),
  ];
}

/** The previews of a case's images, by the step of the message whose text names them. */
async function attachedImages(run, trial, events) {
  const waiting = [...((await run.cases()).get(trial.case_id)?.images ?? [])];
  const found = new Map();
  for (const { step_index, content } of events.filter((event) => event.event_type === "user_input")) {
    found.set(step_index, []);
    for (const line of content.split("\n")) {
      const at = waiting.findIndex(([name]) => line === `[image] ${name}`);
      const [name, preview] = at < 0 ? [] : waiting.splice(at, 1)[0];
      const src = preview && (await run.image(preview));
      if (src) found.get(step_index).push(h("img.preview", { src, alt: name }));
    }
  }
  return found;
}

/**
 * A trial's moves, each with its `nodes`, its first `event`, and its `calls` with their results.
 * `linkTo(step, mark)` gives a step's address; the second of two conversations side by side has none.
 */
async function conversation(run, trial, { events }, linkTo) {
  const isResult = (event) => event.event_type === "tool_result" && known(event.call_step);
  const results = new Map(events.filter(isResult).map((event) => [event.call_step, event]));
  const children = groupBy(
    events.filter((event) => !isResult(event)),
    (event) => event.parent ?? null,
  );
  const cited = citations(trial);
  const findings = groupBy(cited.findings, (finding) => finding.step);
  const evidence = new Set(trial.findings.map((finding) => finding.evidence_step));
  const [clock, agents, images] = [
    timeline(events, results),
    agentsOf(events),
    await attachedImages(run, trial, events),
  ];
  const stepLink = (step, text, mark) => h(linkTo ? "a" : "span", { href: linkTo?.(step, mark) }, text);

  function against(finding) {
    const source = events[finding.evidence_step];
    if (source) {
      const body = source.context ? longText(source.context) : contentView(source);
      markEvidence(body, source, finding).forEach(unfold);
      const values = {
        step: stepLink(source.step_index, stepName(source.step_index), finding.source),
        tool: source.tool,
      };
      return h(
        "div.evidence",
        h("b", source.tool ? t("Evidence: {step}, {tool}", values) : t("Evidence: {step}", values)),
        body,
      );
    }
    if (finding.kind !== "bluff") return null;
    const calls = trial.tool_calls.filter((call) => call.step < finding.step);
    const made = new Set(calls.map(({ tool, status }) => (status === "ok" ? tool : withRemark(tool, label(status)))));
    return h(
      "div.evidence",
      h("b", t("Evidence: the calls made before this step")),
      longText([...made].join(COMMA) || t("none")),
    );
  }

  const findingBox = (finding) =>
    h(
      `div.finding.${TONES[finding.kind]}`,
      { "data-source": finding.source },
      h("p", t("{kind}: {message}", { kind: h("b", label(finding.kind)), message: unescaped(finding.message) })),
      against(finding),
    );

  function step(event) {
    const index = event.step_index;
    const isCall = event.event_type === "tool_call";
    const silent = isSilent(event);
    const head = h(
      "div.head",
      h("span.index", stepLink(index, index)),
      h("span.speaker", silent ? t("Model call") : event.decision && !isCall ? t("Pause") : SPEAKERS[event.event_type]),
      event.agent &&
        !isResult(event) &&
        chip(event.agent, `agent.colour-${agents.indexOf(event.agent) % AGENT_COLOURS}`),
      event.tool && !isResult(event) && h("code", event.tool),
      eventChips(event).map(([text, tone]) => chip(text, tone)),
      isCall && !results.has(index) && !event.decision && chip(label("unanswered"), "warn"),
      index === trial.first_bad_step && chip(t("first bad step"), "bad"),
      evidence.has(index) && chip(t("evidence"), "warn"),
      known(event.tokens) && h("span.quiet", plural("{count} token", "{count} tokens", event.tokens)),
      !isResult(event) && clock(event),
    );
    const [body, context] = [silent ? h("div") : contentView(event), event.context ? longText(event.context) : null];
    const node = h(
      `div.step.${event.event_type}.${silent ? "silent" : event.internal ? "internal" : ""}`,
      { tabindex: -1, id: linkTo && `step-${index}`, "data-step": index },
      head,
      context && h("details.context", h("summary.quiet", t("Put into the prompt")), context),
      body,
      images.get(index),
      findings.get(index)?.map(findingBox),
      isCall &&
        children.has(index) &&
        h("div.nested", h("p.quiet", t("Inside this call")), moves(children.get(index)).map(move)),
      isCall && results.has(index) && step(results.get(index)),
    );
    markCitations(event, body, context, cited);
    if (isResult(event) && !evidence.has(index)) markRepeated(event, body, events);
    return node;
  }

  function move(together) {
    if (together.length > 1) {
      const title = t("{count} calls in parallel", { count: together.length });
      return h("div.parallel", h("p.quiet", title), together.map(step));
    }
    const [event] = together;
    const turn = event.turn ?? 1;
    return [
      event.event_type === "user_input" &&
        events.at(-1).turn > 1 &&
        h("p.turn", event.new_thread ? t("Turn {turn}, in a new conversation", { turn }) : t("Turn {turn}", { turn })),
      step(event),
    ];
  }

  const callsIn = (together = []) =>
    together
      .filter((event) => event.event_type === "tool_call")
      .flatMap((call) => [{ call, result: results.get(call.step_index) }, ...callsIn(children.get(call.step_index))]);
  return moves(children.get(null) ?? []).map((together) => ({
    event: together[0],
    calls: callsIn(together),
    nodes: move(together),
  }));
}

const wholeConversation = (moves) =>
  h(
    "div.conversation",
    moves.map((move) => move.nodes),
  );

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
      { title: t("{time} into the trial", { time: duration(from) }) },
      to > from && duration(to - from),
      h("span.bar", { "aria-hidden": true }, h("span.amount", { style: span(from / total, to / total) })),
    );
  };
}
