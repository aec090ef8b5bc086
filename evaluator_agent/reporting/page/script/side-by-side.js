// Two conversations beside each other, split at their first difference.

const sortedKeys = (_, value) =>
  value?.constructor === Object
    ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
    : value;

/** Calls made in parallel are a set. */
const signature = (events) =>
  events
    .map((each) => JSON.stringify([each.tool, each.args ?? each.content, each.status], sortedKeys))
    .sort()
    .join();

/** For each side, the first of the moves that `counts` in which they differ; null if there is none. */
function firstDifference(sides, counts) {
  const [left, right] = sides.map((moves) => moves.filter(({ events }) => counts(events[0])));
  let same = 0;
  while (left[same] && right[same] && signature(left[same].events) === signature(right[same].events)) same++;
  if (!left[same] && !right[same]) return null;
  // A side with no further call differs at the step where it went on without one.
  const after = (moves, last) =>
    moves.findIndex(({ events }, at) => at > last && events[0].event_type !== "user_input");
  return [left, right].map((kept, side) => {
    const at = kept[same] ? sides[side].indexOf(kept[same]) : after(sides[side], sides[side].indexOf(kept[same - 1]));
    return at < 0 ? sides[side].length : at;
  });
}

function parting(sides) {
  const byCalls = firstDifference(sides, (event) => event.event_type === "tool_call");
  if (byCalls) return [byCalls, "The paths part here"];
  const byWords = firstDifference(sides, (event) => event.event_type !== "tool_call" && !event.internal);
  if (byWords) return [byWords, "The calls are the same. The words part here"];
  return [sides.map((moves) => moves.length), "The calls and the words are the same"];
}

/** Each side is {name, trial, moves}. */
function sideBySide(...sides) {
  const [places, words] = parting(sides.map((side) => side.moves));
  const columns = (slice) =>
    sides.map(({ name, trial, moves }, side) =>
      h(
        "div.conversation",
        h("p.side", mark(trial.status), name),
        slice(moves, places[side]).map((move) => move.nodes),
      ),
    );
  const parted = sides.some(({ moves }, side) => places[side] < moves.length);
  return h(
    "div.side-by-side",
    columns((moves, at) => moves.slice(0, at)),
    h("p.parting", { id: "parting", tabindex: -1 }, words),
    parted && columns((moves, at) => moves.slice(at)),
  );
}
