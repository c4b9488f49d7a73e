// Charts as SVG. Names come from the user's model, so every string enters the page as a text node, never as markup.
"use strict";

const WIDTH = 920;
const PALETTE = ["#2f74c0", "#e08a1e", "#2e9e6b", "#c8483f", "#8a62c4", "#22a5b5", "#c75fa0", "#8c8c3a", "#7d8794"];

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) node.append(child);
  return node;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const rounded = (value) => value.toLocaleString("en", {maximumSignificantDigits: 3});
const shortened = (text, length) => (text.length > length ? text.slice(0, length - 1) + "…" : text);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const smallest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);

// A group keeps its colour from chart to chart.
const colours = new Map();
function colour(group) {
  if (!colours.has(group)) colours.set(group, PALETTE[colours.size % PALETTE.length]);
  return colours.get(group);
}

function chart(height, items, shapes) {
  const groups = [...new Set(items.map((item) => item.group))];
  const keys = groups.map((group) => html("span", {}, html("i", {style: `background:${colour(group)}`}), group));
  return [
    html("div", {class: "legend"}, keys),
    html("div", {class: "scroll"}, svg("svg", {viewBox: `0 0 ${WIDTH} ${height}`}, shapes)),
  ];
}

const mark = (tag, attributes, tip) => svg(tag, {...attributes, class: "mark"}, svg("title", {}, tip));

// Items are {label, value, group, tip}.
function barChart(items, unit) {
  const [left, pitch] = [330, 19];
  const scale = (WIDTH - left - 90) / (largest(items.map((item) => item.value)) || 1);
  return chart(items.length * pitch, items,
    items.map(({label, value, group, tip}, i) => [
      svg("text", {x: left - 8, y: i * pitch + 13, "text-anchor": "end"}, shortened(label, 46)),
      mark("rect", {x: left, y: i * pitch + 2, width: Math.max(value * scale, 1), height: 15, fill: colour(group)}, tip),
      svg("text", {x: left + value * scale + 6, y: i * pitch + 13}, `${rounded(value)} ${unit}`),
    ]));
}

const PLOT = {left: 70, right: WIDTH - 24, top: 12, bottom: 350, height: 392};

function linearAxis(most, from, to) {
  const power = 10 ** Math.floor(Math.log10(most));
  const step = power * [0.2, 0.5, 1, 2].find((factor) => most / (power * factor) <= 8);
  const ticks = Array.from({length: Math.floor(most / step) + 1}, (_, i) => i * step);
  return {ticks, at: (value) => from + (value / most) * (to - from)};
}

function logAxis(values, from, to) {
  const low = Math.floor(Math.log10(smallest(values)));
  const high = Math.floor(Math.log10(largest(values))) + 1;
  const ticks = Array.from({length: high - low + 1}, (_, i) => 10 ** (low + i));
  return {ticks, at: (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from)};
}

function axes(x, xTitle, y, yTitle) {
  const {left, right, top, bottom} = PLOT;
  return [
    x.ticks.map((tick) => [
      svg("line", {class: "grid", x1: x.at(tick), x2: x.at(tick), y1: top, y2: bottom}),
      svg("text", {x: x.at(tick), y: bottom + 16, "text-anchor": "middle"}, rounded(tick)),
    ]),
    y.ticks.map((tick) => [
      svg("line", {class: "grid", x1: left, x2: right, y1: y.at(tick), y2: y.at(tick)}),
      svg("text", {x: left - 6, y: y.at(tick) + 4, "text-anchor": "end"}, rounded(tick)),
    ]),
    svg("text", {x: (left + right) / 2, y: bottom + 36, "text-anchor": "middle"}, xTitle),
    svg("text", {transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle"}, yTitle),
  ];
}

// Points are {intensity, rate, group, tip}, and roofs {rate, bandwidth, group}.
function rooflineChart(points, roofs) {
  const ridges = roofs.map((roof) => roof.rate / roof.bandwidth);
  const x = logAxis([...points.map((point) => point.intensity), ...ridges], PLOT.left, PLOT.right);
  const y = logAxis([...points, ...roofs].map((each) => each.rate), PLOT.bottom, PLOT.top);
  const outline = ({rate, bandwidth}) =>
    [Math.max(x.ticks[0], y.ticks[0] / bandwidth), rate / bandwidth, x.ticks[x.ticks.length - 1]]
      .map((intensity) => `${x.at(intensity)},${y.at(Math.min(rate, intensity * bandwidth))}`)
      .join(" ");
  return chart(PLOT.height, [...roofs, ...points], [
    axes(x, "MACs per byte", y, "GMAC/s"),
    roofs.map((roof) => svg("polyline", {points: outline(roof), fill: "none", stroke: colour(roof.group), "stroke-width": 2})),
    points.map(({intensity, rate, group, tip}) =>
      mark("circle", {cx: x.at(intensity), cy: y.at(rate), r: 4.5, fill: colour(group), "fill-opacity": 0.8}, tip)),
  ]);
}

// Blocks are {first, last, offset, bytes, group, tip}.
function memoryChart(blocks) {
  const x = linearAxis(largest(blocks.map((block) => block.last + 1)), PLOT.left, PLOT.right);
  x.ticks = x.ticks.filter(Number.isInteger);
  const y = linearAxis(largest(blocks.map((block) => block.offset + block.bytes)) / 1024, PLOT.bottom, PLOT.top);
  return chart(PLOT.height, blocks, [
    axes(x, "node", y, "KiB"),
    blocks.map(({first, last, offset, bytes, group, tip}) => {
      const top = y.at((offset + bytes) / 1024);
      const size = {width: x.at(last + 1) - x.at(first), height: Math.max(y.at(offset / 1024) - top, 1)};
      return mark("rect", {x: x.at(first), y: top, ...size, fill: colour(group), stroke: "var(--paper)"}, tip);
    }),
  ]);
}
