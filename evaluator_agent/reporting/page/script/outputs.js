// The files that a trial made. Their content enters the page only as text, or as a JPEG that was encoded anew.

// A browser would run an HTML, SVG or XML file, so only kinds that it cannot run get a link.
const SAFE_TO_OPEN = /\.(pdf|docx|xlsx|pptx|png|jpe?g|gif|webp|txt|md|csv|tsv|json)$/i;

const fileSize = (bytes) =>
  bytes < 1e3
    ? plural("{count} byte", "{count} bytes", bytes)
    : bytes < 1e6
      ? `${number(bytes / 1e3)} kB`
      : `${number(bytes / 1e6)} MB`;

async function outputList(run, trial, { end_state }) {
  if (!trial.outputs?.length || !end_state?.output_files) return null;
  const stored = new Map(
    trial.outputs.map((path) => {
      const [, below, name] = path.replaceAll("\\", "/").match(`${run.id}/(outputs/\\d+/([^]*))`) ?? [];
      return [name, { path, below }];
    }),
  );
  const problems = await run.fileProblems();
  const item = async ([name, { size, problem, image }]) => {
    const [kept, preview] = [stored.get(name), image && (await run.image(image))];
    const href = kept && SAFE_TO_OPEN.test(name) && kept.below.split("/").map(encodeURIComponent).join("/");
    return h(
      "div.output",
      h(
        "p",
        href ? h("a", { href: `../${run.id}/${href}`, download: "" }, name) : h("b", name),
        h("span.quiet", ` · ${fileSize(size)} `),
        problem && chip(t("not read"), "warn"),
      ),
      !href && h("p.quiet", kept ? h("code", kept.path) : t("This file was not kept.")),
      preview
        ? h("img.preview", { src: preview, alt: name })
        : longText(problems.get(problem) ?? end_state.files[name] ?? ""),
    );
  };
  const items = await Promise.all(Object.entries(end_state.output_files).map(item));
  return part(t("Output files"), items, showingFirst(FIRST_ROWS, items, 0));
}
