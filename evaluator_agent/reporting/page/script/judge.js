// What the judge said of a trial: its scores and reasons, and its audit of each claim.

const CLAIM_TONES = { supported: "good", doubted: "warn", bluff: "bad" };

function claimItem(claim, stepLink) {
  const step = stepLink(claim.evidence_step, claim.source);
  return h(
    "li",
    h("span.place", chip(label(claim.verdict), CLAIM_TONES[claim.verdict]), stepLink(claim.step, claim.source)),
    h(
      "div",
      claim.quote && h("blockquote", claim.quote),
      h("p", claim.kind && [chip(label(claim.kind)), " "], claim.reason),
      step && h("p", t("Evidence: {step}", { step })),
      claim.evidence_quote && h("blockquote", unescaped(claim.evidence_quote)),
      claim.suspicion && h("p.quiet", t("The verifier's suspicion: {message}", { message: claim.suspicion.message })),
      claim.unproved && h("p.quiet", t("Code did not accept the judge's word. {why}", { why: claim.unproved })),
    ),
  );
}

function judgeOpinion(trial, stepLink) {
  const { opinion, scores } = trial;
  const own = Object.entries(opinion.scores ?? {}).filter(([, score]) => known(score));
  const said = ([key, score]) => {
    const values = { name: label(key), score, changed: scores[key] ?? t("none") };
    return scores[key] === score
      ? t("{name} {score}", values)
      : t("{name} {score}, which code changed to {changed}", values);
  };
  const statement = ([text, met]) => h("li", mark(met ? "passed" : "failed"), text);
  const claims = citations(trial).claims.map((claim) => claimItem(claim, stepLink));
  return [
    part(
      t("The judge"),
      h("p.quiet", own.map(said).join(" · ")),
      longText(opinion.error ?? opinion.reason ?? ""),
      opinion.raw && folded(t("Its reply, which could not be read"), longText(opinion.raw)),
      h("ul.ticks", Object.entries(opinion.met_statements ?? {}).map(statement)),
      opinion.whys && [
        h("p.quiet", t("Why, down to the root cause. This is a model's opinion.")),
        h(
          "ol.bullets",
          opinion.whys.map((why) => h("li", why)),
        ),
      ],
    ),
    claims.length > 0 && part(t("Audit of claims"), h("ul.points.claims", claims)),
  ];
}
