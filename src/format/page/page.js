"use strict";

// Names reach the page only as text nodes and attributes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const counter = new Intl.NumberFormat("en");
const count = (number) => counter.format(number);
const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;

function size(bytes) {
  const units = ["kB", "MB", "GB", "TB", "PB", "EB"];
  const power = Math.floor((String(Math.round(bytes)).length - 1) / 3);
  return power ? `${(bytes / 1000 ** power).toFixed(1)} ${units[power - 1]}` : `${Math.round(bytes)} B`;
}

function time(ms) {
  const date = new Date(ms);
  return isNaN(date) ? `${ms} ms` : date.toISOString().replace("T", " ").replace(/\..*/, " UTC");
}

function duration(seconds) {
  const [length, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([least]) => seconds >= least) ?? [1, "s"];
  return `${Math.floor(seconds / length)} ${unit}`;
}

const groupOf = ([name, keys, bytes, lasting]) => ({ name, keys, bytes, lasting });
const largestFirst = (a, b) => b.bytes - a.bytes;

function sum(groups) {
  const add = (field) => groups.reduce((total, group) => total + group[field], 0);
  return { keys: add("keys"), bytes: add("bytes"), lasting: add("lasting") };
}

const total = sum(data.types.map(groupOf));
const describe = (group) =>
  `${size(group.bytes)} in ${count(group.keys)} keys, ${size(group.lasting)} of it without a TTL`;

// ---- Tables of groups

function barParts(group, most, dimension) {
  return [["lasting", group.lasting], ["expiring", group.bytes - group.lasting]].map(([className, bytes]) => {
    const part = make("div", { className });
    part.style[dimension] = `${most ? (100 * bytes) / most : 0}%`;
    return part;
  });
}

function tableOf(titles, rows) {
  const row = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  return make("table", {}, make("thead", {}, row("th", titles)), make("tbody", {}, ...rows.map((cells) => row("td", cells))));
}

function groupTable(groups, label = (group) => group.name) {
  const most = Math.max(...groups.map((group) => group.bytes));
  const bar = (group) => make("div", { className: "bar", title: describe(group) }, ...barParts(group, most, "width"));
  const cells = (group) => [
    label(group), bar(group), size(group.bytes), percent(group.bytes, total.bytes), count(group.keys), size(group.lasting),
  ];
  return tableOf(["", "", "memory", "share", "keys", "no TTL"], groups.map(cells));
}

function showGroups() {
  const show = (id, groups) => {
    byId(id).hidden = sum(groups).keys === 0;
    byId(id).append(make("div", { className: "scrolls" }, groupTable(groups)));
  };
  for (const id of ["types", "encodings", "databases"]) show(id, data[id].map(groupOf).sort(largestFirst));
  for (const id of ["idle", "frequency"]) show(id, data[id].map(groupOf));
  const expiry = data.expiry.map(groupOf);
  show("expiry", [...expiry, groupOf(["never", total.keys - sum(expiry).keys, total.lasting, total.lasting])]);
  byId("expiry").append(make("p", { className: "note" }, "Counted from when the dump was made."));
}

function showSlots() {
  const ranges = data.slots.map(groupOf);
  const fullest = [...ranges].sort(largestFirst)[0];
  byId("slots").append(...ranges.map((range) =>
    make("div", { title: `slots ${range.name}: ${describe(range)}` }, ...barParts(range, fullest.bytes, "height"))));
  byId("fullest").textContent =
    `fullest: slots ${fullest.name} with ${size(fullest.bytes)}; an even share is ${size(total.bytes / ranges.length)}`;
}

// ---- The treemap

function prefixTree() {
  const nodes = [{ ...total, name: "all keys", path: "", children: [] }];
  for (const row of data.prefixes) {
    const parent = nodes[row[4]];
    const node = { ...groupOf(row), parent, path: parent.path + row[0], children: [] };
    parent.children.push(node);
    nodes.push(node);
  }
  return nodes[0];
}

// The largest children, and one more for all the rest.
function partsOf(node) {
  const parts = node.children.filter((child) => child.name !== "(other)").sort(largestFirst).slice(0, 200);
  const listed = sum(parts);
  const rest = groupOf(["(other)", node.keys - listed.keys, node.bytes - listed.bytes, node.lasting - listed.lasting]);
  return rest.keys > 0 ? [...parts, { ...rest, path: `${node.path}(other)`, children: [] }] : parts;
}

// Fills a rectangle with strips along its shorter side, each of as many tiles as keeps them near to squares.
function layOut(parts, width, height) {
  const tiles = [];
  const scale = (width * height) / sum(parts).bytes;
  let [x, y] = [0, 0];
  for (const rest = [...parts].sort(largestFirst); rest.length > 0;) {
    const isColumn = width - x >= height - y;
    const side = isColumn ? height - y : width - x;
    const thickness = (length) => (sum(rest.slice(0, length)).bytes * scale) / side;
    const skew = (length) => {
      const square = thickness(length) ** 2;
      return Math.max((rest[0].bytes * scale) / square, square / (rest[length - 1].bytes * scale));
    };
    let length = 1;
    while (length < rest.length && skew(length + 1) <= skew(length)) ++length;
    const across = thickness(length);
    let offset = 0;
    for (const part of rest.splice(0, length)) {
      const along = (part.bytes * scale) / across;
      tiles.push({ part, box: isColumn ? [x, y + offset, across, along] : [x + offset, y, along, across] });
      offset += along;
    }
    [x, y] = isColumn ? [x + across, y] : [x, y + across];
  }
  return tiles;
}

// A prefix with only one way to go on is shown as a whole.
function followed(node) {
  while (node.children.length === 1 && node.children[0].keys === node.keys) node = node.children[0];
  return node;
}

function showPrefix(node) {
  const parts = partsOf(node).map(followed);
  const nameOf = (part) => part.path || "(empty name)";
  const opener = (part, properties, ...children) =>
    make("button", { ...properties, onclick: () => showPrefix(part) }, ...children);

  const trail = [];
  for (let step = node; step; step = step.parent) trail.unshift(opener(step, {}, step.name));
  byId("path").replaceChildren(...trail);

  const { clientWidth: width, clientHeight: height } = byId("treemap");
  byId("treemap").replaceChildren(...layOut(parts, width, height).map(({ part, box }, index) => {
    const properties = { className: "tile", title: `${nameOf(part)}\n${describe(part)}`, disabled: !part.children.length };
    const label = [make("b", {}, nameOf(part)), make("span", {}, size(part.bytes))];
    const tile = opener(part, properties, ...(box[2] > 40 && box[3] > 22 ? label.slice(0, box[3] > 44 ? 2 : 1) : []));
    [tile.style.left, tile.style.width] = [box[0], box[2]].map((length) => `${(100 * length) / width}%`);
    [tile.style.top, tile.style.height] = [box[1], box[3]].map((length) => `${length}px`);
    tile.style.background = part.name === "(other)" ? "#6b7380" : `hsl(${215 + index * 47} 42% 38%)`;
    return tile;
  }));
  byId("children").replaceChildren(
    groupTable(parts, (part) => (part.children.length ? opener(part, {}, nameOf(part)) : nameOf(part))));
}

// ---- The largest keys

function showKeys() {
  const columns = [
    { field: "key", isText: true },
    { field: "size", title: "memory", format: size },
    { field: "type", isText: true },
    { field: "encoding", isText: true },
    { field: "elements", format: count },
    { field: "db" },
    { field: "expiry", format: time },
    { field: "idle", format: duration },
    { field: "frequency", title: "LFU counter" },
  ].filter(({ field }) => data.keys.some((key) => field in key));
  const className = (column) => (column.isText ? "text" : "");
  const cell = (key, column) =>
    make("td", { className: className(column) }, column.field in key ? (column.format ?? String)(key[column.field]) : "");
  const rows = data.keys.map((key) => ({ key, element: make("tr", {}, ...columns.map((column) => cell(key, column))) }));

  function draw() {
    const wanted = byId("search").value.trim().toLowerCase();
    const shown = rows.filter(({ key }) => key.key.toLowerCase().includes(wanted) || key.type === wanted);
    byId("keys").tBodies[0].replaceChildren(...shown.map((row) => row.element));
    byId("shown").textContent = `${count(shown.length)} of the ${count(rows.length)} largest`;
  }

  function sortBy(column) {
    const order = column.header.ariaSort;
    const ascends = order ? order === "descending" : column.isText;
    for (const other of columns) other.header.ariaSort = null;
    column.header.ariaSort = ascends ? "ascending" : "descending";
    const value = (row) => row.key[column.field] ?? Infinity;
    rows.sort((a, b) => (ascends ? 1 : -1) * ((value(a) > value(b)) - (value(a) < value(b))));
    draw();
  }

  for (const column of columns) {
    const button = make("button", { onclick: () => sortBy(column) }, column.title ?? column.field);
    column.header = make("th", { className: className(column), ariaSort: column.field === "size" ? "descending" : null }, button);
    byId("keys").tHead.rows[0].append(column.header);
  }
  byId("search").oninput = draw;
  draw();
}

function showExtremes() {
  if (data.byUsage.length === 0) return;
  const isHot = "frequency" in data.byUsage[0];
  const cells = (key) => [key.key, size(key.size), "frequency" in key ? key.frequency : duration(key.idle)];
  byId("extremes").hidden = false;
  byId("extremes").firstChild.textContent = isHot ? "Hottest keys" : "Keys idle for longest";
  byId("extremes").append(make("div", { className: "scrolls short" },
    tableOf(["key", "memory", isHot ? "LFU counter" : "idle"], data.byUsage.map(cells))));
}

// ---- The page

function showTotals() {
  const sources = data.sources.map(([name, madeAt]) => (madeAt === null ? name : `${name}, made ${time(madeAt)}`));
  if (data.sourceCount > sources.length) sources.push(`${data.sourceCount - sources.length} more`);
  const models = data.models.length ? ` Sizes as loaded by ${data.models.join(" and ")}.` : "";
  byId("about").textContent = `${sources.join("; ")}.${models}`;
  const figures = [
    ["Memory", size(total.bytes)],
    ["Keys", count(total.keys)],
    [`Without a TTL (${percent(total.lasting, total.bytes)})`, size(total.lasting)],
    ["Average key", size(total.keys ? total.bytes / total.keys : 0)],
  ];
  byId("totals").append(...figures.map(([name, value]) => make("div", {}, make("dt", {}, name), make("dd", {}, value))));
}

showTotals();
byId("empty").hidden = total.keys > 0;
document.querySelector("main").hidden = total.keys === 0;
if (total.keys > 0) {
  const root = prefixTree();
  showPrefix(followed(root).children.length ? followed(root) : root);
  showGroups();
  showExtremes();
  showKeys();
  showSlots();
}
