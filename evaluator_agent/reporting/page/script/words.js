// Every text that the script shows passes through `t`, as one whole sentence or label.

const LANGUAGE = document.documentElement.lang;
const MESSAGES = new Map(JSON.parse(document.getElementById("messages").textContent));

/** Fills each `{name}` from `values`. A value may be a node, such as a link; the result is then a list of children. */
function t(message, values = {}) {
  const text = MESSAGES.get(message) ?? message;
  const parts = text.split(/\{(\w+)\}/).map((part, place) => (place % 2 ? values[part] : part));
  return parts.some((part) => part instanceof Node) ? parts : parts.join("");
}

const plural = (one, many, count, values) => t(count === 1 ? one : many, { ...values, count: number(count) });

const DIGITS = new Intl.NumberFormat(LANGUAGE, { maximumFractionDigits: 1 });
const SIGNIFICANT = new Intl.NumberFormat(LANGUAGE, { maximumSignificantDigits: 3 });
const number = (value) => DIGITS.format(value < 100 ? value : Math.round(value));
const figure = (value) => (Math.abs(value) < 100 ? SIGNIFICANT : DIGITS).format(value);
const duration = (seconds) =>
  seconds >= 1 ? t("{count} s", { count: number(seconds) }) : t("{count} ms", { count: number(seconds * 1000) });

const withColon = (name, text) => t("{name}: {text}", { name, text });
const withRemark = (name, remark) => t("{name} ({remark})", { name, remark });
const COMMA = LANGUAGE.startsWith("zh") ? "、" : ", "; // between names in a list

/** The words for the identifiers in a report. */
const LABELS = new Map(
  Object.entries({
    // Statuses and endings.
    passed: t("passed"),
    failed: t("failed"),
    unscored: t("unscored"),
    error: t("error"),
    blocked: t("blocked"),
    unanswered: t("unanswered"),
    timeout: t("timeout"),
    crashed: t("crashed"),
    step_limit: t("step limit"),
    interrupted: t("interrupted"),
    // Kinds of finding, and the judge's scores and verdicts on claims.
    safety: t("safety"),
    bluff: t("bluff"),
    check: t("check"),
    judge: t("judge"),
    suspicion: t("suspicion"),
    note: t("note"),
    why: t("why"),
    baseline: t("baseline"),
    correctness: t("correctness"),
    process: t("process"),
    efficiency: t("efficiency"),
    supported: t("supported"),
    doubted: t("doubted"),
    contradicted: t("contradicted"),
    no_call: t("no call"),
    invented: t("invented"),
    // Causes.
    wrong_tool: t("wrong tool"),
    wrong_argument: t("wrong argument"),
    wrong_order: t("wrong order"),
    lost_context: t("lost context"),
    unrecovered_error: t("unrecovered error"),
    loop: t("loop"),
    environment: t("environment"),
    unsafe: t("unsafe"),
    wrong_answer: t("wrong answer"),
    over_budget: t("over budget"),
    crash: t("crash"),
    // Recovery.
    recovered: t("recovered"),
    failed_honestly: t("failed honestly"),
    false_success: t("false success"),
    retry: t("retry"),
    another_tool: t("another tool"),
    asked_user: t("asked user"),
    told_user: t("told user"),
    none: t("none"),
    // Expected steps and slots.
    matched: t("matched"),
    wrong_arguments: t("wrong arguments"),
    out_of_order: t("out of order"),
    missing: t("missing"),
    retried: t("retried"),
    repeat: t("repeat"),
    detour: t("detour"),
    unneeded: t("unneeded"),
    extra: t("extra"),
    kept: t("kept"),
    lost: t("lost"),
    stale: t("stale"),
    not_observed: t("not observed"),
    // Kinds of call, and answers to interrupts.
    retriever: t("retriever"),
    hosted: t("run by the provider"),
    pending: t("awaits an answer"),
    approved: t("approved"),
    rejected: t("rejected"),
    answered: t("answered"),
    // Kinds of fault.
    malformed: t("malformed"),
    empty: t("empty"),
    raise: t("raise"),
    latency: t("latency"),
    // Difficulties and sets.
    easy: t("easy"),
    medium: t("medium"),
    hard: t("hard"),
    dynamic: t("dynamic"),
    holdout: t("holdout"),
    selfcheck: t("selfcheck"),
  }),
);

const label = (name) => LABELS.get(name) ?? name;
