"use strict";
// Draws the charts that charts.py describes. They carry their own styles, so a saved one needs no page.

const SVG = "http://www.w3.org/2000/svg";
const FONT = "Helvetica, Arial, sans-serif";
const FONT_SIZE = 11;
const LINE = 13;
const INK = "#1d2329";
const COLOURS = { up: "#d55e00", down: "#0072b2", pale: "#8cc8ec", grey: "#87929c", ink: INK };
const VIRIDIS = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"];
// A card's chart fits the narrowest phone, and a wide one in print fits between the margins of A4.
const CARD_WIDTH = 286;
const PRINT_WIDTH = 660;
const SAVED_WIDTH = 760;
// A longer chart is cut into blocks that each have headings, and fit a screen or a sheet.
const BLOCK_ROWS = 24;
const CELL = 34;
const tissueImages = JSON.parse(document.getElementById("tissue-images").textContent);

// Shapes and text

function shape(parent, tag, attributes, tip) {
  const made = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) {
    made.setAttribute(name, typeof value === "number" ? +value.toFixed(2) : value);
  }
  if (tip) shape(made, "title", {}).append(printable(tip));
  parent?.append(made);
  return made;
}

/** XML has no way to hold control characters. */
const printable = (words) => String(words).replace(/[\x00-\x1f]/g, " ");

function text(parent, words, x, y, anchor = "middle", attributes = {}) {
  const made = shape(parent, "text", { x, y: y + 4, "text-anchor": anchor, ...attributes });
  made.append(printable(words));
  return made;
}

function line(parent, x1, y1, x2, y2, attributes = {}) {
  return shape(parent, "line", { x1, y1, x2, y2, stroke: INK, ...attributes });
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `${FONT_SIZE}px ${FONT}`;
const widthOf = (words) => ruler.measureText(words).width;
const widest = (labels) => Math.max(0, ...labels.map(widthOf));

/** Lines that fit the width. Of too many, the middle is left out, since long names often differ at an end. */
function wrap(words, width, most = 4) {
  const lines = [];
  let rest = String(words);
  while (rest.length > 1 && widthOf(rest) > width) {
    let end = 1;
    while (widthOf(rest.slice(0, end + 1) + "…") <= width) end++;
    end = rest.slice(0, end).search(/(?<=[\s_])[^\s_]*$/) > 0 ? rest.slice(0, end).search(/[^\s_]*$/) : end;
    lines.push(rest.slice(0, end));
    rest = rest.slice(end);
  }
  lines.push(rest);
  if (lines.length <= most) return lines;
  return [...lines.slice(0, most - 2), lines[most - 2] + "…", lines.at(-1)];
}

/** Wrapped text, centred on the point. */
function label(parent, lines, x, y, anchor, { turned = false, tip = "", role = "label" } = {}) {
  const group = shape(parent, "g", { class: role, transform: `translate(${x} ${y}) rotate(${turned ? -90 : 0})` }, tip);
  lines.forEach((words, at) => text(group, words, 0, (at - (lines.length - 1) / 2) * LINE, anchor));
  return group;
}

/** Returns where it ends. */
function titleBelow(svg, words, middle, top, width) {
  const lines = wrap(words, width);
  label(svg, lines, middle, top + lines.length * LINE / 2, "middle", { role: "axis-label" });
  return top + lines.length * LINE + 4;
}

function titleBeside(svg, words, left, middle, height) {
  label(svg, wrap(words, height, 2), left + LINE, middle, "middle", { turned: true, role: "axis-label" });
}

// Axes and legends

const number = (value) => String(+value.toPrecision(8));

function linearTicks(low, high, most) {
  const least = (high - low) / most;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
  const first = Math.ceil(low / step - 1e-9);
  const ticks = Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, at) => (first + at) * step);
  return ticks.length < 2 ? linearTicks(low, high, most + 1) : ticks;
}

function logTicks(low, high, most) {
  const step = Math.ceil(Math.log2(high / low) / most);
  const powers = Array.from({ length: 9 }, (_, at) => 2 ** ((at - 4) * step));
  const ticks = powers.filter((tick) => tick >= low && tick <= high);
  return ticks.length < 3 ? linearTicks(low, high, most) : ticks;
}

/** A function from values to pixels, which also has its `ticks`. */
function scale([first, last], start, end, log = false) {
  if (first === last) [first, last] = [first - 1, last + 1];
  const even = log ? Math.log : Number;
  const place = (value) => start + (end - start) * (even(value) - even(first)) / (even(last) - even(first));
  const longest = widest(linearTicks(Math.min(first, last), Math.max(first, last), 5).map(number));
  const most = Math.max(2, Math.min(7, Math.abs(end - start) / (longest + 16)));
  const ticks = (log ? logTicks : linearTicks)(Math.min(first, last), Math.max(first, last), most);
  return Object.assign(place, { ticks, start, end });
}

function ticksBelow(svg, x, y) {
  line(svg, x.start, y, x.end, y);
  for (const tick of x.ticks) {
    line(svg, x(tick), y, x(tick), y + 4);
    text(svg, number(tick), x(tick), y + 12, "middle", { class: "tick" });
  }
  return y + 21;
}

/** Both axes of a panel. Returns where they end. */
function axes(svg, chart, x, y, left) {
  line(svg, x.start, y.start, x.start, y.end);
  for (const tick of y.ticks) {
    line(svg, x.start - 4, y(tick), x.start, y(tick));
    text(svg, number(tick), x.start - 6, y(tick), "end", { class: "tick" });
  }
  titleBeside(svg, chart.y, left, (y.start + y.end) / 2, y.start - y.end);
  return titleBelow(svg, chart.x, (x.start + x.end) / 2, ticksBelow(svg, x, y.start), x.end - x.start);
}

const stroke = (series) => ({ stroke: COLOURS[series.colour], "stroke-dasharray": series.dashed ? "4 3" : "none" });

function legend(svg, entries, top, width) {
  const group = shape(svg, "g", { class: "legend" });
  let [x, y] = [0, top + 8];
  for (const entry of entries) {
    const lines = wrap(entry.label, width - 26);
    if (x && x + 24 + widest(lines) > width) [x, y] = [0, y + LINE + 2];
    line(group, x, y, x + 18, y, { ...stroke(entry), "stroke-width": entry.mark === "line" ? 2 : 7 });
    lines.forEach((words, at) => text(group, words, x + 23, y + at * LINE, "start"));
    y += (lines.length - 1) * LINE;
    x = lines.length > 1 ? width : x + 36 + widest(lines);
  }
  return y + 10;
}

function blend(colours, share) {
  const place = Math.min(Math.max(share, 0), 1) * (colours.length - 1);
  const at = Math.min(Math.floor(place), colours.length - 2);
  const channel = (colour, start) => parseInt(colour.slice(start, start + 2), 16);
  const mixed = [1, 3, 5].map((start) =>
    Math.round(channel(colours[at], start) * (at + 1 - place) + channel(colours[at + 1], start) * (place - at)));
  return `rgb(${mixed})`;
}

function colourBar(svg, colours, range, title, top, width) {
  const group = shape(svg, "g", { class: "legend" });
  const [steps, length] = [25, 200];
  const left = (width - length) / 2;
  for (let at = 0; at < steps; at++) {
    const fill = blend(colours, at / (steps - 1));
    shape(group, "rect", { x: left + at * length / steps, y: top + 4, width: length / steps + 0.5, height: 8, fill });
  }
  return titleBelow(group, title, width / 2, ticksBelow(group, scale(range, left, left + length), top + 12), width - 4);
}

/** The names down the left of a chart. Returns the middle and the height of each row, and where they end. */
function rowLabels(svg, chart, right, top) {
  const places = chart.rows.map((row) => {
    const lines = wrap(row.label, right - 2 * LINE);
    const height = lines.length * LINE + 5;
    const link = row.link ? shape(svg, "a", { href: `#${encodeURIComponent(row.link)}` }) : svg;
    label(link, lines, right - 5, top + height / 2, "end", { tip: row.label });
    top += height;
    return { y: top - height / 2, height };
  });
  const middle = (places[0].y + places.at(-1).y) / 2;
  const room = 2 * middle > widthOf(chart.y);
  if (room) label(svg, [chart.y], 7, middle, "middle", { turned: true, role: "axis-label" });
  return [places, top];
}

const labelRoom = (chart, width) =>
  Math.min(widest(chart.rows.map((row) => row.label)) + 2 * LINE + 1, (chart.kind === "grid" ? 0.39 : 0.48) * width, 280);

// The kinds of chart. Each draws into `svg`, and returns its height.

const cellText = (chart, value) => value === null ? "–" : number(+value.toFixed(chart.digits));
const heading = (name) => wrap(name, 130, 2);

/** The narrowest cell that holds every number and heading. */
function leastCell(chart) {
  const texts = new Set(chart.rows.flatMap((row) => row.cells.map(([value]) => cellText(chart, value))));
  return Math.max(widest([...texts]), ...chart.columns.map((name) => heading(name).length * LINE)) + 2;
}

function grid(svg, chart, width) {
  const { left } = chart;
  const cell = Math.min((width - left) / chart.columns.length, 1.4 * CELL);
  const headings = chart.columns.map(heading);
  const middle = left + cell * chart.columns.length / 2;
  const top = titleBelow(svg, chart.x, middle, 0, 2 * Math.min(middle, width - middle)) + widest(headings.flat()) + 6;
  headings.forEach((lines, at) =>
    label(svg, lines, left + (at + 0.5) * cell, top - 4, "start", { turned: true, tip: chart.columns[at], role: "column" }));
  const [places, bottom] = rowLabels(svg, chart, left, top);
  const [low, high] = chart.range;
  const colours = low < 0 ? ["#66aad1", "#ffffff", "#e68e4d"] : ["#ffffff", "#4d9cc9"];
  chart.rows.forEach((row, at) => row.cells.forEach(([value, isSignificant, tip], column) => {
    const { y, height } = places[at];
    const x = left + column * cell;
    const group = shape(svg, "g", { class: isSignificant ? "cell significant" : "cell", "data-row": row.link }, tip);
    const fill = value === null ? "#eeeeee" : blend(colours, (value - low) / (high - low));
    shape(group, "rect", { x, y: y - height / 2, width: cell - 1, height: height - 1, fill });
    text(group, cellText(chart, value), x + cell / 2, y, "middle", { "font-size": 10, "font-weight": isSignificant ? 700 : 400 });
  }));
  return colourBar(svg, colours, chart.range, chart.legend, bottom + 4, width);
}

const ROW_MARKS = {
  bar(svg, x, y, [value], fill) {
    shape(svg, "rect", { x: Math.min(x(0), x(value)), y: y - 6, width: Math.abs(x(value) - x(0)), height: 12, fill });
  },
  interval(svg, x, y, [low, middle, high], fill) {
    line(svg, x(low), y, x(high), y, { class: "interval", stroke: fill, "stroke-width": 1.5 });
    shape(svg, "circle", { cx: x(middle), cy: y, r: 3.5, fill });
  },
  box(svg, x, y, [low, lower, median, upper, high], fill) {
    line(svg, x(low), y, x(high), y);
    shape(svg, "rect", { x: x(lower), y: y - 5, width: x(upper) - x(lower), height: 10, fill });
    line(svg, x(median), y - 7, x(median), y + 7);
  },
  dots(svg, x, y, [median, ...values], fill) {
    values.forEach((value, at) => shape(svg, "circle", { cx: x(value), cy: y - 4 + at * 17 % 9, r: 2.2, fill, opacity: 0.7 }));
    line(svg, x(median), y - 7, x(median), y + 7);
  },
};

function rowChart(svg, chart, width) {
  const x = scale(chart.range, chart.left + 4, width - 16, chart.log);
  const top = Math.max(4, (widthOf(chart.y) - chart.rows.length * (LINE + 5)) / 2 + 2);
  const [places, bottom] = rowLabels(svg, chart, chart.left, top);
  if (chart.zero !== null) line(svg, x(chart.zero), top, x(chart.zero), bottom, { class: "zero", stroke: COLOURS.grey });
  chart.rows.forEach((row, at) => ROW_MARKS[row.mark](svg, x, places[at].y, row.values, COLOURS[row.colour]));
  const end = titleBelow(svg, chart.x, (x.start + x.end) / 2, ticksBelow(svg, x, bottom + 2), x.end - x.start + 24);
  return legend(svg, chart.legend, end, width);
}

const PLANE_MARKS = {
  line(svg, x, y, series) {
    const corners = series.x.map((value, at) => [x(value).toFixed(1), y(series.y[at]).toFixed(1)]);
    const steps = corners.map(([right, up]) => series.stepped ? `H${right}V${up}` : `L${right} ${up}`);
    shape(svg, "path", { d: `M${corners[0]}${steps.join("")}`, fill: "none", "stroke-width": 1.5, ...stroke(series) });
  },
  dots(svg, x, y, series) {
    const d = series.x.map((value, at) => `M${x(value).toFixed(1)} ${y(series.y[at]).toFixed(1)}h.01`).join("");
    shape(svg, "path", { d, "stroke-width": 4, "stroke-linecap": "round", opacity: 0.6, ...stroke(series) });
  },
  /** Here `x` has the edges. */
  columns(svg, x, y, series) {
    series.y.forEach((value, at) => shape(svg, "rect", {
      x: x(series.x[at]), width: x(series.x[at + 1]) - x(series.x[at]), fill: COLOURS[series.colour],
      y: Math.min(y(0), y(value)), height: Math.abs(y(value) - y(0)),
    }, series.names?.[at]));
  },
};

function plane(svg, chart, width) {
  const y = scale(chart.yRange, 150, 8);
  const x = scale(chart.xRange, 2 * LINE + 8 + widest(y.ticks.map(number)), width - 18);
  if (chart.times) x.ticks = chart.times;
  for (const series of chart.series) PLANE_MARKS[series.mark](svg, x, y, series);
  let end = axes(svg, chart, x, y, 0);
  for (const series of chart.series.filter((one) => one.atRisk)) {
    const group = shape(svg, "g", { class: `at-risk ${series.group}`, fill: COLOURS[series.colour] });
    text(svg, "at risk", 0, end + 6, "start", { fill: COLOURS[series.colour] });
    series.atRisk.forEach((count, at) => text(group, count, x(chart.times[at]), end + 6));
    end += LINE;
  }
  return legend(svg, chart.series, end, width);
}

function map(svg, chart, width) {
  const [margin, across] = [66, Math.floor(width / CARD_WIDTH)];
  const side = CARD_WIDTH - margin - 18;
  let [top, bottom] = [0, 0];
  chart.panels.forEach((panel, at) => {
    if (at % across === 0) top = bottom;
    const left = at % across * CARD_WIDTH;
    const box = { x: left + margin, y: top + (panel.name ? 2 * LINE + 2 : 8), width: side, height: side };
    if (panel.name) label(svg, wrap(panel.name, side, 2), box.x + side / 2, top + LINE, "middle");
    const tissue = chart.isTissue && tissueImages[at];
    if (tissue) shape(svg, "image", { ...box, class: "tissue", href: tissue });
    shape(svg, "image", { ...box, class: "source", href: panel.url, opacity: tissue ? 0.75 : 1 });
    const [x, y] = [scale(panel.xRange, box.x, box.x + side), scale(panel.yRange, box.y + side, box.y)];
    bottom = axes(svg, chart, x, y, left - 6);
  });
  return colourBar(svg, VIRIDIS, chart.range, "source", bottom, width);
}

// Putting them on the page, and in files

function drawn(chart, width) {
  const svg = shape(null, "svg", { "font-family": FONT, "font-size": FONT_SIZE, fill: INK });
  const paper = shape(svg, "rect", { width, fill: "#ffffff" });
  const height = Math.ceil({ grid, rows: rowChart, plane, map }[chart.kind](svg, chart, width));
  paper.setAttribute("height", height);
  for (const [name, value] of Object.entries({ width, height, viewBox: `0 0 ${width} ${height}` })) {
    svg.setAttribute(name, value);
  }
  return svg;
}

/** The bounds of equal parts, none longer than `most`. */
function parts(length, most) {
  const size = Math.ceil(length / Math.ceil(length / most));
  return Array.from({ length: Math.ceil(length / size) }, (_, at) => [at * size, (at + 1) * size]);
}

/** The chart as SVGs that fit the `room`, or as one that is `whole`. */
function blocks(chart, room, whole = false) {
  if (chart.kind === "plane") return [drawn(chart, CARD_WIDTH)];
  if (chart.kind === "map") {
    return [drawn(chart, CARD_WIDTH * Math.max(1, Math.min(chart.panels.length, Math.floor(room / CARD_WIDTH))))];
  }
  const width = chart.wide ? Math.min(room, SAVED_WIDTH) : CARD_WIDTH;
  const left = labelRoom(chart, width);
  const pages = parts(chart.rows.length, whole ? chart.rows.length : BLOCK_ROWS).map((part) => chart.rows.slice(...part));
  if (chart.kind === "rows") return pages.map((rows) => drawn({ ...chart, rows, left }, width));
  const fitting = whole ? chart.columns.length : Math.floor((room - left) / leastCell(chart));
  return pages.flatMap((page) => parts(chart.columns.length, fitting).map((part) => {
    const columns = chart.columns.slice(...part);
    const rows = page.map((row) => ({ ...row, cells: row.cells.slice(...part) }));
    const liked = Math.max(CARD_WIDTH, left + widthOf(chart.x) + 8, left + columns.length * Math.max(CELL, leastCell(chart)));
    return drawn({ ...chart, rows, columns, left }, Math.floor(whole ? liked : Math.min(liked, room)));
  }));
}

const figures = [...document.querySelectorAll("figure[data-chart]")].map((figure) =>
  ({ figure, chart: JSON.parse(figure.dataset.chart) }));

function drawFigures(printWidth) {
  // A card that is out of view has no layout, but is as wide as the overview.
  const inCards = document.getElementById("overview").clientWidth;
  const rooms = figures.map(({ figure }) => printWidth ?? (figure.closest(".card") ? inCards : figure.clientWidth));
  figures.forEach(({ figure, chart }, at) => {
    const holder = figure.querySelector(".blocks");
    if (chart.wide || !holder.firstChild) holder.replaceChildren(...blocks(chart, Math.max(rooms[at], CARD_WIDTH)));
  });
}

/** Away from its card, a figure must say whose it is. */
function addCaption(svg, words) {
  const [width, top] = [+svg.getAttribute("width"), +svg.getAttribute("height")];
  const lines = wrap(words, width - 8);
  const height = top + lines.length * LINE + 10;
  label(svg, lines, width / 2, (top + height) / 2, "middle", { role: "caption" });
  svg.setAttribute("height", height);
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.firstChild.setAttribute("height", height);
}

function svgText(figure) {
  const [svg] = blocks(JSON.parse(figure.dataset.chart), 3 * CARD_WIDTH, true);
  for (const link of svg.querySelectorAll("a")) link.replaceWith(...link.childNodes);
  const component = figure.closest(".card")?.querySelector("h2").firstChild.textContent.trim();
  if (component) addCaption(svg, component);
  const title = shape(null, "title", {});
  title.append(printable(figure.querySelector("figcaption span").textContent.trim()));
  svg.prepend(title);
  return new XMLSerializer().serializeToString(svg);
}

let drawnWidth = innerWidth;
drawFigures();
addEventListener("resize", () => {
  // Phones change their height while the reader scrolls.
  if (innerWidth !== drawnWidth) drawFigures();
  drawnWidth = innerWidth;
});
addEventListener("beforeprint", () => drawFigures(PRINT_WIDTH));
addEventListener("afterprint", () => drawFigures());
