// Routing. The address decides what is shown, so every view can be linked to, and Back works.

const trialList = runs.then(([run]) => makeTrialList(run));
let overviewScroll = 0;

async function showTrial(query) {
  const hash = location.hash;
  const view = await trialView(await runs, query);
  if (location.hash !== hash) return;
  const article = fill(byId("trial"), view);
  const target = byId(`step-${query.step}`) ?? byId("parting");
  scrollTo(0, 0);
  target?.classList.add("target");
  target?.scrollIntoView({ block: target.offsetHeight < innerHeight * 0.8 ? "center" : "start" });
  if (query.trial) (target ?? article).focus({ preventScroll: true });
}

async function showAcross(query) {
  const hash = location.hash;
  const view = await acrossView(await runs, query);
  if (location.hash !== hash) return;
  fill(byId("across"), view).focus({ preventScroll: true });
  byId("across").querySelector(".candidate[aria-current]")?.scrollIntoView({ inline: "nearest" });
  scrollTo(0, 0);
}

async function navigate() {
  const query = route();
  const across = Boolean(query.across);
  const browsing = !across && Object.keys(query).length > 0;
  if (!byId("overview").hidden) overviewScroll = scrollY;
  byId("overview").hidden = browsing || across;
  byId("across").hidden = !across;
  byId("browser").hidden = !browsing;
  byId("browser").classList.toggle("reading", Boolean(query.trial));
  byId("to-overview").ariaCurrent = browsing ? null : "page";
  byId("to-trials").ariaCurrent = browsing ? "page" : null;
  if (across) return showAcross(query);
  if (!browsing) return scrollTo(0, overviewScroll);
  await Promise.all([showTrial(query), trialList.then((show) => show(query))]);
  byId("trials").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
}

function onKey(event) {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey || byId("browser").hidden)
    return;
  if (event.key === "/") {
    event.preventDefault();
    byId("filters").elements.q.focus();
  } else if (event.key === "j" || event.key === "k") {
    const links = [...byId("trials").querySelectorAll("a")];
    links[links.findIndex((link) => link.ariaCurrent) + (event.key === "j" ? 1 : -1)]?.click();
  }
}

fill(byId("overview"), overview(JSON.parse(byId("outline").textContent)));
addEventListener("hashchange", navigate);
addEventListener("keydown", onKey);
navigate();
