// Two conversations beside each other, turn by turn, with a line where they part.

const sortedKeys = (_, value) =>
  value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

const request = ({ call }) => JSON.stringify([call.tool, call.args], sortedKeys);
const resultText = (result) =>
  result && isJson(result.content) ? JSON.stringify(parse(result.content), sortedKeys) : result?.content;

// What is compared of a move, or null if it takes no part. Calls made in parallel are a set.
const asSet = (calls, describe) => (calls.length ? calls.map(describe).sort().join() : null);
const byCalls = ({ calls }) => asSet(calls, request);
const byResults = ({ calls }) =>
  asSet(calls, (each) =>
    JSON.stringify([request(each), each.call.decision, each.result?.status, resultText(each.result)]),
  );
const byWords = ({ calls, event }) => (calls.length || event.internal ? null : `${event.event_type} ${event.content}`);

/** The first difference in what `describe` gives: its turn, and for each side the place of its move in that turn. */
function firstDifference(turns, describe) {
  for (const [turn, sides] of turns.entries()) {
    const kept = sides.map((moves) => moves.filter((move) => describe(move) !== null));
    let same = 0;
    while (kept[0][same] && kept[1][same] && describe(kept[0][same]) === describe(kept[1][same])) same++;
    if (!kept[0][same] && !kept[1][same]) continue;
    const places = sides.map((moves, side) => {
      if (kept[side][same]) return moves.indexOf(kept[side][same]);
      // A side with no further call in this turn differs where it went on without one.
      const last = moves.indexOf(kept[side][same - 1]);
      const next = moves.findIndex(({ event }, at) => at > last && event.event_type !== "user_input");
      return next < 0 ? moves.length : next;
    });
    return { turn, places };
  }
  return null;
}

/** Marks the values that only one of two results holds. */
function markDifferences(pair) {
  const values = pair.map(({ calls }) => new Set(calls.flatMap(({ result }) => valuesIn(result?.content ?? ""))));
  pair.forEach(({ nodes }, side) => {
    const own = anyOf([...values[side]].filter((value) => !values[1 - side].has(value)));
    for (const body of [nodes].flat().at(-1).querySelectorAll(".tool_result > .text")) {
      markAll(body, own, "differs").forEach(unfold);
    }
  });
}

/** The lines to draw across, in order. A result that differs may only hold a time, so the calls get a line too. */
function partings(turns) {
  const [calls, results] = [byCalls, byResults].map((describe) => firstDifference(turns, describe));
  const paths = calls && { ...calls, text: t("The paths part here") };
  if (results && JSON.stringify(results) !== JSON.stringify(calls)) {
    markDifferences(turns[results.turn].map((moves, side) => moves[results.places[side]]));
    return [{ ...results, text: t("The results part here") }, paths].filter(Boolean);
  }
  if (paths) return [paths];
  const words = firstDifference(turns, byWords);
  return words ? [{ ...words, text: t("The calls are the same. The words part here") }] : [];
}

/** A model's turn with no words belongs with the calls that it asked for, so no line goes between them. */
const cutAt = (moves, place) => (moves[place]?.calls.length && isSilent(moves[place - 1]?.event) ? place - 1 : place);

/** Each side is {name, trial, moves}. */
function sideBySide(...sides) {
  const byTurn = sides.map(({ moves }) => groupBy(moves, ({ event }) => event.turn ?? 1));
  const numbers = [...new Set(byTurn.flatMap((turns) => [...turns.keys()]))].sort((a, b) => a - b);
  const turns = numbers.map((turn) => byTurn.map((own) => own.get(turn) ?? []));
  const lines = partings(turns);
  const line = (text, isFirst) => h("p.parting", { id: isFirst ? "parting" : null, tabindex: -1 }, text);
  const name = ({ name, trial }) => h("p.side", mark(trial.status), name);
  const row = (pair) =>
    pair.some((moves) => moves.length) &&
    pair.map((moves, side) =>
      h(
        `div.conversation.${side ? "theirs" : "ours"}`,
        name(sides[side]),
        moves.length ? moves.map((move) => move.nodes) : h("p.quiet", t("No step here.")),
      ),
    );
  const rows = turns.map((pair, turn) => {
    const here = lines.filter((each) => each.turn === turn);
    const edge = (at, side) => cutAt(pair[side], here[at]?.places[side]);
    const part = (at) => row(pair.map((moves, side) => moves.slice(edge(at - 1, side), edge(at, side))));
    return [here.map((each, at) => [part(at), line(each.text, each === lines[0])]), part(here.length)];
  });
  return h(
    "div.side-by-side",
    h("div.sides", sides.map(name)),
    rows,
    !lines.length && line(t("The calls and the words are the same"), true),
  );
}
