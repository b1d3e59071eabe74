"use strict";
// Draws each figure from the JSON packed in it. Data reaches the document only as textContent.

const tooltip = document.getElementById("tooltip");
const REACH = 24; // pixels from a marker, so that a finger can hit it
const PAPER = 720; // pixels of a printed line
const PREFIXES = [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""], [1e-3, "m"], [1e-6, "µ"], [0, "n"]];

function amount(value, unit) {
  if (typeof value !== "number") return value;
  const size = Math.abs(value);
  if (size > 0 && (unit === "B" || (unit === "s" && size < 1))) {
    const [scale, prefix] = PREFIXES.find(([least]) => size >= least);
    return `${Number((value / (scale || 1e-9)).toPrecision(3))} ${prefix}${unit}`;
  }
  const digits = size > 0 && (size < 1e-3 || size >= 1e9)
    ? value.toExponential(2)
    : value.toLocaleString("en", size < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 });
  return unit === "x" ? `${digits}x` : `${digits} ${unit}`.trim();
}

// The mark that the pointer means: the nearest marker in reach, or else the cell or bar under it.
// A faded series is passed over. So is a line among markers, which is a model and not a measurement.
function pick(view, x, y, chosen) {
  const leaves = (item) => (item.items ? item.items.flatMap(leaves) : [item]);
  const all = leaves(view.scenegraph().root).filter((item) => item.tooltip && item.defined !== false);
  const shown = all.filter(({ datum }) => !chosen || datum.c == null || datum.c === chosen);
  const of = (items, type) => items.filter((item) => item.mark.marktype === type);
  const box = of(shown, "rect").findLast((item) => item.bounds.encloses({ x1: x, x2: x, y1: y, y2: y }));
  // A hollow marker, a prediction, yields to the measurement inside it.
  const distance = (item) => Math.hypot(item.x - x, item.y - y) + (item.fill === "transparent" ? 4 : 0);
  const type = of(all, "symbol").length || of(all, "rect").length ? "symbol" : "line";
  const near = of(shown, type).filter((item) => distance(item) <= (box ? 8 : REACH));
  return near.reverse().sort((a, b) => distance(a) - distance(b))[0] ?? box;
}

function showTooltip(figure, event, item) {
  tooltip.hidden = !item;
  if (!item) return;
  const row = item.datum;
  const lines = figure.tooltip
    .filter(([field]) => row[field] != null)
    .map(([field, title, unit]) => [title, amount(row[field], unit)]);
  if (item.tooltip.trim()) lines.unshift(["This is", item.tooltip]);
  if (row.low != null && row.high != null) {
    const [, , unit] = figure.tooltip.find(([field]) => field === figure.along);
    lines.push(["Interval", `${amount(row.low, unit)} to ${amount(row.high, unit)}`]);
  }
  const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  tooltip.replaceChildren(...[...new Map(lines)].flatMap(([title, text]) => [element("dt", title), element("dd", text)]));
  const above = event.clientY - tooltip.offsetHeight - 12;
  tooltip.style.left = `${Math.max(4, Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20))}px`;
  tooltip.style.top = `${above > 50 ? above : event.clientY + 16}px`;
}

// `chosen` names the one series that the reader has picked out in the legend.
async function view(spec, chosen) {
  const whole = structuredClone({ ...spec, params: [{ name: "chosen", value: chosen }] });
  const options = { mode: "vega-lite", renderer: "svg", actions: false, defaultStyle: false, tooltip: () => {} };
  return (await vegaEmbed(document.createElement("div"), whole, options)).view;
}

function unpack(element) {
  const bytes = Uint8Array.from(atob(element.dataset.packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

function save(download, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href, download }).click();
}

async function saveSvg(figure, name, chosen) {
  const concat = figure.panels.map((panel, k) => ({ ...panel, ...figure.narrow[k].size }));
  const svg = await (await view({ ...figure.paper, concat, columns: 2 }, chosen)).toSVG();
  save(`${name}.svg`, svg, "image/svg+xml");
}

async function mount(card) {
  const figure = JSON.parse(await unpack(card));
  const holders = [...card.querySelector(".panels").children];
  const buttons = [...card.querySelectorAll(".legend button")];
  // Series are named once, above the panels. An exported chart keeps a legend of its own.
  const unnamed = (key, value) => (key === "legend" && buttons.length ? null : value);
  const panels = JSON.parse(JSON.stringify(figure.panels, unnamed));
  const views = [];
  let chosen = "", drawnWidth = 0;

  async function drawPanel(k, width) {
    const { below, size } = figure.narrow[k];
    const config = { ...figure.config, ...(width < below && figure.wrapping) };
    const height = width < below ? size.height : panels[k].height;
    const autosize = { type: "fit-x", contains: "padding" };
    const drawn = await view({ ...panels[k], config, width, height, autosize }, chosen);
    if (width !== drawnWidth) return drawn.finalize();
    views[k]?.finalize();
    views[k] = drawn;
    holders[k].replaceChildren(drawn.container());
  }

  // A folded chart may have no width yet. It is drawn all the same, to be ready for printing.
  function draw(width = holders[0].clientWidth || drawnWidth || 480) {
    if (width === drawnWidth) return;
    drawnWidth = width;
    panels.forEach((_, k) => drawPanel(k, width));
  }

  holders.forEach((holder, k) => {
    function point(event) {
      if (!views[k]) return;
      const plot = holder.querySelector("svg > g").getScreenCTM().inverse();
      const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(plot);
      showTooltip(figure, event, pick(views[k], x, y, chosen));
    }
    holder.addEventListener("pointermove", point);
    holder.addEventListener("click", point);
    holder.addEventListener("mouseleave", () => { tooltip.hidden = true; });
  });
  buttons.forEach((button, k) => button.addEventListener("click", () => {
    chosen = chosen === figure.legend[k].name ? "" : figure.legend[k].name;
    buttons.forEach((other) => other.setAttribute("aria-pressed", other === button && chosen !== ""));
    views.forEach((drawn) => drawn.signal("chosen", chosen).runAsync());
  }));
  card.querySelector(".foot button").addEventListener("click", () => saveSvg(figure, card.dataset.name, chosen));
  new ResizeObserver(() => setTimeout(() => printing || draw())).observe(holders[0]);
  // Drawn at the paper's width, letters keep their size.
  const shared = holders.length > 1 || card.closest("article:not(:only-child)");
  addEventListener("beforeprint", () => draw(shared ? PAPER / 2 : PAPER));
  addEventListener("afterprint", () => setTimeout(draw));
  draw();
}

let printing = false, unfolded = [];
addEventListener("beforeprint", () => {
  printing = true;
  unfolded = [...document.querySelectorAll("details:not([open])")];
  for (const fold of unfolded) fold.open = true;
});
addEventListener("afterprint", () => {
  printing = false;
  for (const fold of unfolded) fold.open = false;
});
addEventListener("scroll", () => { tooltip.hidden = true; });
for (const button of document.querySelectorAll("[data-file]")) {
  button.addEventListener("click", async () => save(button.dataset.file, await unpack(button), "application/octet-stream"));
}
// A task a figure: the page answers while they are drawn, and one that fails spares the rest.
for (const where of ["figure:not(.fold *)", ".fold figure"]) {
  for (const card of document.querySelectorAll(where)) setTimeout(mount, 0, card);
}
