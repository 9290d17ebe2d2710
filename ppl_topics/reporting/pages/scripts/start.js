// Starts whichever parts this page has, and opens all of it for the printer.

function startPrinting() {
  let closed = [];
  addEventListener("beforeprint", () => {
    closed = printing ? closed : all("details:not([open])");
    printing = true;
    for (const fold of closed) fold.open = true;
    drawFigures();
  });
  addEventListener("afterprint", () => {
    printing = false;
    for (const fold of closed) fold.open = false;
    drawFigures();
  });
  byId("print").addEventListener("click", () => print());
}

// The navigation may wrap, and a link's target must not end up under it.
function measureNavigation() {
  document.documentElement.style.setProperty("--nav", `${document.querySelector("nav").offsetHeight}px`);
}

document.documentElement.classList.add("running");
all("table").forEach(labelCells);
startFigures();
startDownloads();
startPrinting();
if (byId("topic-list")) startTopics(byId("topic-list"));
all("[data-column]").forEach(startColumn);
if (DATA.effects) startEffects(byId("effects"), DATA.effects);
if (DATA.slopes) startSlopes(DATA.slopes);
measureNavigation();
addEventListener("resize", measureNavigation);
startView();
