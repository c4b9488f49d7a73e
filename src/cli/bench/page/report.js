// Lays out the report of a model or of a device.
const report = JSON.parse(document.getElementById("report").textContent);

function shown(key, value) {
  if (typeof value !== "number") return value ?? "-";
  if (key.startsWith("share_of_")) return `${(100 * value).toFixed(1)}%`;
  return Number.isInteger(value) ? value.toLocaleString("en") : rounded(value);
}

const tipOf = (row) => Object.entries(row).map(([key, value]) => `${key}: ${shown(key, value)}`).join("\n");
const setupOf = (row) => (row.threads ? `${row.backend} x${row.threads}` : row.backend);

function table(rows) {
  const keys = [...new Set(rows.flatMap(Object.keys))];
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
  const bar = (row) => ({label: label(row), value: row.median_ms, group: group(row), tip: tipOf(row)});
  return section(title, note, rows, withTable(() => barChart(rows.map(bar), "ms")));
}

function roofline(title, rows, peaks, group) {
  const bandwidth = peaks.find((peak) => peak.gb_per_s)?.gb_per_s;
  const roofs = peaks
    .filter((peak) => peak.gmacs_per_s && bandwidth)
    .map((peak) => ({rate: peak.gmacs_per_s, bandwidth, group: peak.type}));
  const points = rows
    .filter((row) => row.gmacs_per_s && row.bytes)
    .map((row) => ({intensity: row.macs / row.bytes, rate: row.gmacs_per_s, group: group(row), tip: tipOf(row)}));
  const note = "Lines are the measured peaks of memory and arithmetic. A layer that fits in a cache can rise above the slope.";
  return section(title, note, points, () => rooflineChart(points, roofs));
}

function modelSections({nodes, peaks, backends, arena}) {
  const blocks = arena.map((block) => ({...block, group: block.kind, tip: tipOf(block)}));
  const byOperator = (node) => node.op;
  return [
    times("Layer times", "Medians, in the order of running.", nodes, (node) => `${node.node} ${node.name}`, byOperator),
    roofline("Roofline", nodes, peaks, byOperator),
    times("Backends", "The whole model, with no waiting between nodes.", backends, setupOf, (row) => row.backend),
    section("Memory plan", "Where each tensor lies in the arena, and for how long.", blocks, memoryChart),
  ];
}

function deviceSections({recommendations, peaks, networks, layers, left_out: leftOut}) {
  const label = (row) => `${row.name} ${row.type}`;
  const inOrder = [...networks].sort((a, b) => label(a).localeCompare(label(b)));
  // The reference would dwarf every other bar.
  const fast = inOrder.filter((row) => row.backend !== "reference");
  const perSetup = [...new Set(layers.map(setupOf))].map((setup) => {
    const [rows, roofs] = [layers, peaks].map((list) => list.filter((row) => setupOf(row) === setup));
    return [
      times(`Layer times on ${setup}`, "Medians.", rows, label, (row) => row.type),
      roofline(`Roofline of ${setup}`, rows, roofs, (row) => row.type),
    ];
  });
  return [
    section("Recommended", "The plainest options that come within 10% of the fastest.", recommendations, table),
    times("Backends", "Medians of whole networks.", fast, label, setupOf),
    section("Networks", "Start-up, memory and share of the peak.", inOrder, table),
    section("Peaks", "The best that Trefoil's own kernels reach.", peaks, table),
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
