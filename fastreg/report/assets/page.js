"use strict";
// Draws each figure from the JSON inside it. Data reaches the document only as textContent.

const tooltip = document.getElementById("tooltip");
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
  return `${digits} ${unit}`.trim();
}

function showTooltip(figure, event, row) {
  tooltip.hidden = !row;
  if (!row) return;
  const lines = figure.tooltip
    .filter(([field]) => row[field] != null)
    .map(([field, title, unit]) => [title, amount(row[field], unit)]);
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
async function view(holder, spec, config, chosen, tooltip = false) {
  const whole = structuredClone({ ...spec, config, params: [{ name: "chosen", value: chosen }] });
  const options = { mode: "vega-lite", renderer: "svg", actions: false, defaultStyle: false, tooltip };
  return (await vegaEmbed(holder, whole, options)).view;
}

async function saveSvg(figure, name, chosen) {
  const concat = figure.panels.map((panel) => ({ ...panel, width: figure.panels.length > 1 ? 340 : 560 }));
  const spec = { title: { text: figure.title, fontSize: 15, offset: 12 }, concat, columns: 2, padding: 12 };
  const svg = await (await view(document.createElement("div"), spec, figure.config, chosen)).toSVG();
  const href = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
  Object.assign(document.createElement("a"), { href, download: `${name}.svg` }).click();
}

function mount(card) {
  const figure = JSON.parse(card.querySelector("script").textContent);
  const holders = [...card.querySelector(".panels").children];
  const buttons = [...card.querySelectorAll(".legend button")];
  // Series are named once, above the panels. An exported chart keeps a legend of its own.
  const unnamed = (key, value) => (key === "legend" && buttons.length ? null : value);
  const panels = JSON.parse(JSON.stringify(figure.panels, unnamed));
  let views = [], chosen = "", drawnWidth = 0;

  function draw() {
    const width = holders[0].clientWidth;
    if (width === drawnWidth) return;
    drawnWidth = width;
    const config = { ...figure.config, axisY: { labelLimit: 0.42 * width } };
    const hover = (_handler, event, item, value) => showTooltip(figure, event, value && item.datum);
    const autosize = { type: "fit-x", contains: "padding" };
    const tap = (event, item) => hover(null, event, item, item?.tooltip);
    views.forEach(async (old) => (await old).finalize());
    views = panels.map((panel, k) => view(holders[k], { ...panel, width, autosize }, config, chosen, hover));
    views.forEach(async (drawn) => (await drawn).addEventListener("click", tap));
  }

  buttons.forEach((button, k) => button.addEventListener("click", () => {
    chosen = chosen === figure.legend[k].name ? "" : figure.legend[k].name;
    buttons.forEach((other) => other.setAttribute("aria-pressed", other === button && chosen !== ""));
    views.forEach(async (drawn) => (await drawn).signal("chosen", chosen).runAsync());
  }));
  card.querySelector(".foot button").addEventListener("click", () => saveSvg(figure, card.dataset.name, chosen));
  addEventListener("resize", () => setTimeout(draw));
  draw();
}

addEventListener("scroll", () => { tooltip.hidden = true; });
// A task a figure: the page answers while they are drawn, and one that fails spares the rest.
for (const card of document.querySelectorAll("figure")) setTimeout(mount, 0, card);
