// The runs in this file. Each part is inflated when it is first needed.

async function inflate(element) {
  const binary = atob(element.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

/** JSON, with long whole numbers such as order ids kept digit for digit. */
function parse(text) {
  if (!JSON.rawJSON || !/[:,[]-?\d{16}/.test(text)) return JSON.parse(text);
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
    name: element.dataset.run,
    id: element.dataset.id,
    report,
    trials: new Map(report.trials.map((trial) => [trial.id, trial])),
    rounds: groupBy(report.trials, (trial) => trial.case_id),

    async case(id) {
      cases ??= read("cases");
      return (await cases).find((each) => each.id === id);
    },

    /** The preview of an output image as a data URL, unless the page had no room for it. */
    async image(name) {
      const [preview] = parts(CSS.escape(name));
      return preview && inflate(preview);
    },

    async trajectory(id) {
      const [chunk, place] = places.get(id) ?? [];
      return known(chunk) ? parse(await inflate(chunks[chunk]))[place] : { events: [] };
    },

    /** The ids of the trials whose conversation holds the lower-case text. It gives up once `stale()`. */
    async search(text, stale) {
      const found = new Set();
      const asJson = JSON.stringify(text).slice(1, -1);
      for (const [chunk, ids] of chunkIds.entries()) {
        if (stale()) break;
        const json = (await inflate(chunks[chunk])).toLowerCase();
        if (!json.includes(asJson)) continue;
        JSON.parse(json).forEach(({ events }, place) => {
          if (events.some((event) => event.content.includes(text))) found.add(ids[place]);
        });
      }
      return found;
    },
  };
}

/** This run first, then those that it is compared with. */
const runs = Promise.all([...document.querySelectorAll("[data-run]")].map(loadRun));
