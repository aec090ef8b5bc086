// Routing. The address decides what is shown, so every view can be linked to, and Back returns to the same place.

const KEPT_VIEWS = 20;
const trialList = runs.then(makeTrialList);
const views = new Map(); // the latest ones, with whatever the reader has unfolded in them
const places = new Map(); // where the reader left each entry of the history
let entry = null; // the key of the entry on screen, or null while it is being drawn
let overviewScroll = 0;

const newKey = () => Math.random().toString(36);

/** Goes to an address as a link does. While `typing` goes on, it takes one entry of the history. */
function go(hash, { typing = false, quietly = false } = {}) {
  leave();
  const stays = hash === (location.hash || "#") || (typing && history.state?.typing);
  history[stays ? "replaceState" : "pushState"]({ key: newKey(), typing }, "", hash);
  navigate(quietly);
}

function leave() {
  if (entry && !byId("overview").hidden) overviewScroll = scrollY;
  if (entry) places.set(entry, { page: scrollY, list: byId("trials").scrollTop, focus: document.activeElement });
  entry = null;
}

async function keptView(query, build) {
  const key = address({ ...query, step: null, mark: null });
  const view = views.get(key) ?? (await build(await runs, query));
  views.delete(key);
  views.set(key, view);
  if (views.size > KEPT_VIEWS) views.delete(views.keys().next().value);
  return view;
}

/** Where a route leads in a trial: to a step and some words in it, a parting, a hit, or the gravest finding. */
function destination(view, query) {
  const first = (selector) => view.querySelector(selector);
  const hit = !query.step && !query.beside && first("mark.hit");
  if (hit) return { target: hit.closest(".step"), words: hit };
  const target = byId(`step-${query.step}`) ?? first("#parting") ?? byId(`step-${view.dataset.flagged}`);
  if (!target?.matches(".step")) return { target };
  const own = [...target.querySelectorAll(":scope > :is(.text, .context) mark[data-source]")];
  const findings = [...target.querySelectorAll(":scope > .finding")];
  const source = query.mark ?? findings[0]?.dataset.source;
  const named = (each) => each.dataset.source.split(" ").includes(source);
  return { target, words: own.find(named) ?? findings.find(named) ?? own[0] };
}

function arrive(view, query, { scrolls, focuses }) {
  const { target, words } = destination(view, query);
  for (const old of view.querySelectorAll(".target")) old.classList.remove("target");
  for (const each of [target, words]) each?.classList.add("target");
  if (!scrolls) return;
  if (words) unfold(words);
  const whole = target && fits(target.offsetHeight);
  if (target ?? words) bringOnScreen(whole ? target : (words ?? target));
  if (focuses && query.trial) (target ?? byId("trial")).focus({ preventScroll: true });
}

async function navigate(quietly) {
  if (!history.state?.key) history.replaceState({ key: newKey() }, "");
  const [{ key }, query] = [history.state, route()];
  const shown = query.across ? "across" : Object.keys(query).length ? "browser" : "overview";
  const cameFromTrial = byId("browser").classList.contains("reading");
  const place = places.get(key);
  const view = shown !== "overview" && (await keptView(query, query.across ? acrossView : trialView));
  if (history.state?.key !== key) return;
  for (const id of ["overview", "across", "browser"]) byId(id).hidden = id !== shown;
  byId("browser").classList.toggle("reading", Boolean(query.trial));
  byId("to-overview").ariaCurrent = shown === "browser" ? null : "page";
  byId("to-trials").ariaCurrent = shown === "browser" ? "page" : null;
  if (!view) scrollTo(0, overviewScroll);
  else if (!view.isConnected || !view.offsetParent || query.across) {
    fill(byId(query.across ? "across" : "trial"), view);
    scrollTo(0, 0);
  }
  if (shown === "across" && !place) {
    byId("across").focus({ preventScroll: true });
    view.querySelector(".candidate[aria-current] h3")?.scrollIntoView({ block: "nearest", inline: "center" });
  }
  if (shown === "browser") {
    arrive(view, query, { scrolls: !place, focuses: !quietly });
    await (await trialList).show(query, cameFromTrial && !quietly);
    if (history.state?.key !== key) return;
  }
  if (place) {
    scrollTo(0, place.page);
    byId("trials").scrollTop = place.list;
    place.focus?.focus({ preventScroll: true });
  }
  entry = key;
}

function onClick(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
}

function nextHit(by) {
  const hits = [...byId("trial").querySelectorAll("mark.hit")];
  const from = hits.findIndex((hit) => hit.matches(".target"));
  const next = hits.at((from + by) % hits.length);
  hits[from]?.classList.remove("target");
  next?.classList.add("target");
  if (next) bringOnScreen(next);
}

async function onKey(event) {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey || byId("browser").hidden)
    return;
  if (event.key === "/") {
    event.preventDefault();
    byId("filters").elements.q.focus();
  } else if (event.key === "j" || event.key === "k") {
    (await trialList).move(event.key === "j" ? 1 : -1);
  } else if (event.key === "n" || event.key === "N") {
    nextHit(event.key === "n" ? 1 : -1);
  }
}

fill(byId("to-overview"), t("Overview"));
fill(byId("to-trials"), t("Trials"));
byId("to-trials").parentElement.ariaLabel = t("Views");
fill(byId("overview"), overview(JSON.parse(byId("outline").textContent)));
history.scrollRestoration = "manual";
addEventListener("popstate", () => (leave(), navigate()));
addEventListener("click", onClick);
addEventListener("keydown", onKey);
navigate();
