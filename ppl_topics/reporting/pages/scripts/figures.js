// Draws each figure when it comes into sight, and again when its width or its content changes.

const DRAWERS = { panels: drawPanels, rows: drawRows, map: drawMap, graph: drawGraph, tree: drawTree };
const USUAL_WIDEST = { rows: 760, tree: 760 };
const [PAPER_WIDTH, DOWNLOAD_WIDTH] = [680, 1000];
const FIGURES = new Map();
let printing = false;

function setFigure(name, content) {
  const figure = FIGURES.get(name);
  if (figure) Object.assign(figure, { content, width: 0 });
}

function sheet({ height, nodes }, width) {
  const attributes = { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT, "font-size": 12 };
  return svg("svg", attributes, nodes);
}

const widthOf = (content, room) => Math.floor(Math.min(room, content.widest ?? USUAL_WIDEST[content.kind] ?? room));

function drawFigures() {
  const waiting = [...FIGURES.values()]
    .filter(({ element, content }) => content && (printing || !element.closest("[hidden], details:not([open])")))
    .map((figure) => [figure, widthOf(figure.content, printing ? PAPER_WIDTH : figure.drawing.clientWidth)]);
  for (const [figure, width] of waiting) {
    if (!width || (width === figure.width && printing === figure.printed)) continue;
    const parts = DRAWERS[figure.content.kind](figure.content, width);
    figure.drawing.replaceChildren(...parts.map((own) => sheet(own, width)));
    Object.assign(figure, { width, printed: printing });
  }
}

// One picture, at a width that does not depend on the reader's screen.
function wholeFigure({ content }) {
  const [width, margin] = [widthOf(content, DOWNLOAD_WIDTH), 12];
  const { height, nodes } = stacked(...DRAWERS[content.kind](content, width));
  const paper = svg("rect", { width: "100%", height: "100%", fill: "#fff" });
  const inset = svg("g", { transform: `translate(${margin} ${margin})` }, nodes);
  const picture = sheet(part(height + 2 * margin, paper, inset), width + 2 * margin);
  for (const link of all("a", picture)) link.removeAttribute("href");
  return picture;
}

function startFigures() {
  for (const element of all("[data-figure]")) {
    const [name, about] = [element.dataset.figure, element.getAttribute("aria-label")];
    const content = DATA.figures[name];
    const hasLinks = ["graph", "tree"].includes(content?.kind);
    const drawing = html("div", { class: "drawing", role: hasLinks ? "group" : "img", "aria-label": about });
    const figure = { element, drawing, content, width: 0 };
    FIGURES.set(name, figure);
    element.prepend(drawing);
    element.append(pictureButtons(about, () => wholeFigure(figure)));
  }
  addEventListener("resize", drawFigures);
  addEventListener("toggle", drawFigures, true);
}
