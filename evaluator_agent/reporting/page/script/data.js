// The runs in this file. Each part is inflated when it is first needed.

async function inflate(element) {
  const binary = atob(element.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

/** JSON, with long whole numbers such as order ids kept digit for digit. */
function parse(text) {
  if (!JSON.rawJSON || !/[:,[]\s*-?\d{16}/.test(text)) return JSON.parse(text);
  const rounded = (value) => Number.isInteger(value) && !Number.isSafeInteger(value);
  return JSON.parse(text, (_, value, context) => (rounded(value) ? JSON.rawJSON(context.source) : value));
}

async function loadRun(element) {
  const parts = (name) => element.querySelectorAll(`[data-part="${name}"]`);
  const read = async (name) => parse(await inflate(parts(name)[0]));
  const [report, chunkIds] = await Promise.all([read("report"), read("index")]);
  const chunks = parts("trajectories");
  const places = new Map(chunkIds.flatMap((ids, chunk) => ids.map((id, place) => [id, [chunk, place]])));
  let cases;
  return {
    key: element.dataset.run,
    name: element.dataset.name,
    id: element.dataset.id,
    report,
    trials: new Map(report.trials.map((trial) => [trial.id, trial])),
    rounds: groupBy(report.trials, (trial) => trial.case_id),

    /** By id. */
    cases: () => (cases ??= read("cases").then((all) => new Map(all.map((each) => [each.id, each])))),

    /** Why an output file was not read, in the page's language, by the English that is recorded. */
    fileProblems: async () => new Map(await read("file-problems")),

    /** The preview of an image as a data URL, unless the page had no room for it. */
    async image(name) {
      const preview = document.querySelector(`[data-part="${CSS.escape(name)}"]`);
      return preview && inflate(preview);
    },

    async trajectory(id) {
      const [chunk, place] = places.get(id) ?? [];
      return known(chunk) ? parse(await inflate(chunks[chunk]))[place] : { events: [] };
    },

    /** Every trial's id and trajectory, a chunk at a time. */
    async *trajectories() {
      for (const [chunk, ids] of chunkIds.entries()) {
        yield parse(await inflate(chunks[chunk])).map((trajectory, place) => [ids[place], trajectory]);
      }
    },
  };
}

/** This run first, then those that it is compared with. */
const runs = Promise.all([...document.querySelectorAll("[data-run]")].map(loadRun));

/** The runs that a route lists, and its trial with its run. A case's id stands for its first round that did not pass. */
function locate(everyRun, query) {
  const named = (query.run ?? "").split(",").map((id) => everyRun.find((run) => run.id === id) ?? everyRun[0]);
  const holds = (run) => run.trials.has(query.trial) || run.rounds.has(query.trial);
  // The table of a provisional lift has the cases of two runs, and names only one of them.
  const run = [...named, everyRun[0]].find(holds) ?? named[0];
  const rounds = run.rounds.get(query.trial) ?? [];
  const trial = run.trials.get(query.trial) ?? rounds.find((each) => each.status !== "passed") ?? rounds[0];
  return { listed: named.includes(run) ? [...new Set(named)] : [run], run, trial };
}
