// Lays out the report of a model or of a device.
const report = JSON.parse(document.getElementById("report").textContent);

function shown(key, value) {
  if (typeof value !== "number") return value ?? "-";
  if (key.startsWith("share_of_")) return `${(100 * value).toFixed(1)}%`;
  return Number.isInteger(value) ? value.toLocaleString("en") : rounded(value);
}

// A share of the kernels' own best would be mistaken for a share of what the hardware can do.
const isShown = (key) => key !== "share_of_peak";
const tipOf = (row) => Object.keys(row).filter(isShown).map((key) => `${key}: ${shown(key, row[key])}`).join("\n");
const setupOf = (row) => (row.threads ? `${row.backend} x${row.threads}` : row.backend);

function table(rows) {
  const keys = [...new Set(rows.flatMap(Object.keys))].filter(isShown);
  const styles = keys.map((key) => ({class: rows.some((row) => typeof row[key] === "number") ? "number" : ""}));
  const line = (tag, text) => html("tr", {}, keys.map((key, i) => html(tag, styles[i], text(key))));
  const body = rows.map((row) => line("td", (key) => shown(key, row[key])));
  return html("div", {class: "scroll"}, html("table", {}, line("th", (key) => key), body));
}

const withTable = (draw) => (rows) => [draw(rows), html("details", {}, html("summary", {}, "As a table"), table(rows))];

function section(title, note, rows, draw) {
  return rows.length > 0 ? html("section", {}, html("h2", {}, title), html("p", {}, note), draw(rows)) : [];
}

function times(title, note, rows, label, group) {
  const marked = (row) => (row.timing === "noisy" ? `${label(row)} (noisy)` : label(row));
  const bar = (row) => ({label: marked(row), value: row.median_ms ?? row.total_ms, group: group(row), tip: tipOf(row)});
  return section(title, note, rows, withTable(() => barChart(rows.map(bar), "ms")));
}

// The hardware's peak where it was measured, and else the kernels'. A processor without half arithmetic uses floats.
function computePeak(kernelPeak, hardwarePeaks) {
  const ratesOf = (type) => hardwarePeaks.filter((peak) => peak.type === type).map((peak) => peak.gmacs_per_s);
  return largest(ratesOf(kernelPeak.type)) || largest(ratesOf("f32")) || kernelPeak.gmacs_per_s;
}

function roofline(title, rows, peaks, measuredPeaks, group) {
  const bandwidth = peaks.find((peak) => peak.gb_per_s)?.gb_per_s;
  // Other work can slow the instruction loops. A peak that a kernel has beaten is then no peak.
  const isBeaten = peaks.some((peak) => peak.gmacs_per_s > 1.05 * computePeak(peak, measuredPeaks));
  const hardwarePeaks = isBeaten ? [] : measuredPeaks;
  const roofs = peaks
    .filter((peak) => peak.gmacs_per_s && bandwidth)
    .map((peak) => ({rate: computePeak(peak, hardwarePeaks), bandwidth, group: peak.type}));
  const points = rows
    .filter((row) => row.gmacs_per_s && row.bytes)
    .map((row) => ({intensity: row.macs / row.bytes, rate: row.gmacs_per_s, group: group(row), tip: tipOf(row)}));
  const roof = hardwarePeaks.length > 0 ? "the hardware's peak" : "the best that Trefoil's own kernels reach";
  const note = `The flat line is ${roof}, and the slope is memory's bandwidth. A layer that fits in a cache can beat the slope.`;
  return section(title, note, points, () => rooflineChart(points, roofs));
}

function modelSections({operators, slowest_nodes: slowest, nodes, peaks, hardware_peaks: hardware = [], backends, arena}) {
  const blocks = arena.map((block) => ({...block, group: block.kind, tip: tipOf(block)}));
  const byOperator = (node) => node.op;
  const numbered = (node) => `${node.node} ${node.name}`;
  const withShare = (total) => `${total.op} x${total.nodes}, ${shown("share_of_time", total.share_of_time)}`;
  return [
    times("Time by operator", "The sum over each operator's layers.", operators, withShare, byOperator),
    times("Slowest layers", "Medians, the slowest first.", slowest, numbered, byOperator),
    times("Layer times", "Medians, in the order of running.", nodes, numbered, byOperator),
    roofline("Roofline", nodes, peaks, hardware, byOperator),
    times("Backends", "The whole model, with no waiting between nodes.", backends, setupOf, (row) => row.backend),
    section("Memory plan", "Where each tensor lies in the arena, and for how long.", blocks, memoryChart),
  ];
}

function deviceSections({recommendations, hardware_peaks: hardware, peaks, networks, layers, left_out: leftOut}) {
  const label = (row) => `${row.name} ${row.type}`;
  const inOrder = [...networks].sort((a, b) => label(a).localeCompare(label(b)));
  // The reference would dwarf every other bar.
  const fast = inOrder.filter((row) => row.backend !== "reference");
  const perSetup = [...new Set(layers.map(setupOf))].map((setup) => {
    const [rows, roofs, limits] = [layers, peaks, hardware].map((list) => list.filter((row) => setupOf(row) === setup));
    return [
      times(`Layer times on ${setup}`, "Medians.", rows, label, (row) => row.type),
      roofline(`Roofline of ${setup}`, rows, roofs, limits, (row) => row.type),
    ];
  });
  return [
    section("Recommended", "The plainest options that come within 10% of the fastest.", recommendations, table),
    times("Backends", "Medians of whole networks.", fast, label, setupOf),
    section("Networks", "Start-up, memory and share of the hardware's peak.", inOrder, table),
    section("Hardware peaks", "Bare loops of instructions, which touch no memory.", hardware, table),
    section("Kernel peaks", "The best that Trefoil's own kernels reach.", peaks, table),
    perSetup,
    section("Left out", "For lack of time; --seconds gives more.", leftOut, withTable(() => [])),
  ];
}

const facts = Object.entries(report)
  .filter(([, value]) => !Array.isArray(value))
  .map(([key, value]) => html("div", {}, html("dt", {}, key), html("dd", {}, shown(key, value))));
document.title = `Trefoil: ${report.model ?? "this device"}`;
filled(document.querySelector("main"), {}, [
  html("h1", {}, document.title),
  html("dl", {}, facts),
  report.nodes ? modelSections(report) : deviceSections(report),
]);
