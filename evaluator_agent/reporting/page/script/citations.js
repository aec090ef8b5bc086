// What findings and the judge's claims quote and cite, marked in the steps that hold it.

const TONES = { safety: "bad", bluff: "bad", check: "bad", judge: "bad", suspicion: "warn", note: "" };

const byStep = (a, b) => (a.step ?? 1e9) - (b.step ?? 1e9);
const gravestFirst = (findings) =>
  Object.keys(TONES).flatMap((kind) => findings.filter((each) => each.kind === kind).sort(byStep));

/** The trial's findings, gravest first, and its audited claims. Each has a `source`, by which a link names its marks. */
function citations(trial) {
  const claims = (trial.opinion?.claims ?? []).map((claim, place) => ({ ...claim, source: `c${place}` }));
  const findings = gravestFirst(trial.findings).map((finding, place) => {
    const same = (claim) => ["step", "quote", "evidence_step"].every((key) => (claim[key] ?? null) === finding[key]);
    return { ...finding, source: `f${place}`, evidence_quote: claims.find(same)?.evidence_quote };
  });
  return { findings, claims };
}

/** Marks each place of a quote, as nothing says which is meant. A quote of JSON may have kept its escapes. */
function markQuote(body, quote, kind) {
  // Spellings that differ only in case are different quotes.
  const spellings = (text) => [new RegExp(literal(printable(text)), "g"), loosely(text)];
  const patterns = (quote ? [quote, decoded(quote)] : []).flatMap(spellings).filter(Boolean);
  // "paid" is marked within "unpaid" only if it stands nowhere by itself.
  for (const pattern of [...patterns.map(wholeWords), ...patterns]) {
    const marks = markAll(body, pattern, kind);
    if (marks.length) return marks;
  }
  return [];
}

/** Marks what a finding or a claim points to in its evidence: the judge's quote, or else the values that it names. */
function markEvidence(body, event, { quote, message, evidence_quote }) {
  const quoted = markQuote(body, evidence_quote, "cited");
  const cited = () => citedIn(`${quote ?? ""} ${message ?? ""}`, valuesIn(event.context || event.content));
  return quoted.length ? quoted : markAll(body, cited(), "cited");
}

/** Marks and unfolds all that is quoted from a step or cited in it. `context` shows what was put into its prompt. */
function markCitations(event, body, context, { findings, claims }) {
  const all = [...findings, ...claims];
  const keep = (marks, citing) => {
    for (const each of marks) {
      each.dataset.source = citing.map(({ source }) => source).join(" ");
      each.title = printable(citing[0].message ?? label(citing[0].verdict));
    }
    marks.forEach(unfold);
  };
  const quoting = all.filter((each) => each.step === event.step_index && each.quote);
  for (const [quote, citing] of groupBy(quoting, (each) => each.quote)) {
    keep(markQuote(body, quote, citing[0].verdict ? "claim" : "flagged"), citing);
  }
  const leaning = all.filter((each) => each.evidence_step === event.step_index);
  for (const citing of groupBy(leaning, (each) => each.evidence_quote ?? each.quote).values()) {
    keep(markEvidence(context ?? body, event, citing[0]), citing);
  }
}

/** Underlines the values of a result that the agent repeats in the replies of the same turn. */
function markRepeated(event, body, events) {
  const isReply = (each) => each.event_type === "model_output" && !each.internal && each.turn === event.turn;
  const said = events.slice(event.step_index).filter(isReply).map(readable).join("\n");
  for (const each of markAll(body, said && citedIn(said, valuesIn(event.content)), "repeated")) {
    each.title = t("The agent's reply cites this value.");
  }
}
