// Makes the page explorable. Users' text only ever reaches the page as text nodes.
"use strict";

const { explorer, words } = JSON.parse(document.getElementById("data").textContent);
const { figures } = explorer;
const MODELS = figures.baseline_loss ? ["candidate", "baseline"] : ["candidate"];
const FEWEST_FOR_INTERVAL = 5;
const PAGE = 15;
const HARM = explorer.columns.indexOf(explorer.harm_column);

const find = (selector) => document.querySelector(selector);
const findAll = (selector) => [...document.querySelectorAll(selector)];
const sum = (values) => values.reduce((total, value) => total + value, 0);
const counted = (count) => `${Math.round(count).toLocaleString("en")} ${count === 1 ? words.object : words.objects}`;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function figure(value, digits = 4) {
  const size = Math.abs(value);
  if (size >= 1e12 || (size && size < 1e-4)) return value.toExponential(digits - 1);
  const precision = size >= 10 ** (digits - 1) ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return value.toLocaleString("en", precision);
}

// Means and their intervals

/** The weighted mean over these rows, and half of its 95% interval: the sandwich estimate, by group if there are any. */
function mean(rows, valueOf) {
  const weights = rows.map((row) => (figures.weight?.[row] ?? 1) * (figures.stands_for?.[row] ?? 1));
  const total = sum(weights);
  const value = sum(rows.map((row, place) => weights[place] * valueOf(row))) / total;
  const units = new Map();
  rows.forEach((row, place) => {
    const unit = figures.group?.[row] ?? row;
    units.set(unit, (units.get(unit) ?? 0) + (weights[place] * (valueOf(row) - value)) / total);
  });
  const freedom = units.size - 1;
  const error = Math.sqrt((sum([...units.values()].map((shift) => shift ** 2)) * units.size) / freedom);
  const t = 1.96 + 2.3723 / freedom + 2.8225 / freedom ** 2 + 2.5558 / freedom ** 3; // Cornish and Fisher's expansion
  return { value, margin: units.size < FEWEST_FOR_INTERVAL ? NaN : t * error };
}

const scored = (loss) => (words.higher_is_better ? words.best - loss : words.best + loss) * (words.percent ? 100 : 1);
const MEASURES = [
  { title: (words.score ?? "Loss") + (words.percent ? ", %" : ""), of: (prefix) => (row) => scored(figures[`${prefix}loss`][row]) },
  { title: `Mean residual: ${explorer.error_label}`, of: (prefix) => (row) => figures[`${prefix}error`][row] },
].slice(0, figures.error ? 2 : 1);

/** The rows of each combination of the features' values, by their letters. */
function grouped(features) {
  const groups = new Map();
  figures.loss.forEach((_, row) => {
    const key = features.map((feature) => feature.codes[row]).join("");
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(row);
  });
  return groups;
}

function summarised(members, title) {
  const rows = members.filter((row) => figures.stands_for?.[row] !== 0);
  if (!rows.length) return null;
  const means = MEASURES.map((measure) => MODELS.map((_, old) => mean(rows, measure.of(old ? "baseline_" : ""))));
  const rise = MODELS[1] && mean(rows, (row) => figures.loss[row] - figures.baseline_loss[row]);
  const tone = rise && Math.abs(rise.value) > rise.margin ? (rise.value > 0 ? "worse" : "better") : "";
  const count = sum(rows.map((row) => figures.stands_for?.[row] ?? 1));
  const size = explorer.complete ? counted(count) : `about ${counted(Number(count.toPrecision(2)))}`;
  return { title, members, means, tone, size, harm: (rise || mean(rows, (row) => figures.loss[row])).value };
}

// The explorer

const letter = (place) => String.fromCharCode("A".charCodeAt(0) + place);

/** Both to the margin's second digit. */
function withMargin({ value, margin }) {
  if (!(margin > Math.abs(value) * 1e-9)) return figure(value);
  const unit = Math.min(10 ** (Math.floor(Math.log10(margin)) - 1), 1);
  return `${figure(Math.round(value / unit) * unit + 0, 6)} ± ${figure(margin, 2)}`;
}

function groupButton(group, measure, ...children) {
  const onclick = () => showRows(group.title, group.members, { size: group.size, sortBy: HARM });
  return element("button", { className: `group ${measure ? "" : group.tone}`, title: group.title, onclick }, ...children);
}

function bars(groups, measure) {
  const ends = groups.flatMap((group) => group.means[measure].map(({ value, margin }) => [value, margin || 0]));
  const reach = Math.max(...ends.map(([value]) => Math.abs(value))) / 2; // one wide interval must not flatten the bars
  const low = Math.min(0, ...ends.map(([value, margin]) => (value < 0 || measure ? value - Math.min(margin, reach) : 0)));
  const high = Math.max(0, ...ends.map(([value, margin]) => value + Math.min(margin, reach)));
  const place = (value) => (100 * (Math.min(Math.max(value, low), high) - low)) / (high - low || 1);
  const span = (className, from, to) =>
    element("i", { className, style: `left:${place(Math.min(from, to))}%;right:${100 - place(Math.max(from, to))}%` });
  const line = (found, model) => [
    element(
      "span",
      { className: `track ${MODELS[model]}` },
      span("fill", 0, found.value),
      Number.isNaN(found.margin) ? "" : span("whisker", found.value - found.margin, found.value + found.margin),
    ),
    element("span", { className: `mean ${MODELS[model]}` }, withMargin(found)),
  ];
  return groups.map((group) => {
    const name = element("span", { className: "name" }, element("b", {}, group.title), element("small", {}, group.size));
    return groupButton(group, measure, name, ...group.means[measure].flatMap(line));
  });
}

function grid([down, across], cells, measure) {
  const heading = (label) => element("th", {}, label);
  const cell = (group) => {
    if (!group) return element("td");
    const means = group.means[measure].map((found, i) => element("span", { className: `mean ${MODELS[i]}` }, withMargin(found)));
    return element("td", {}, groupButton(group, measure, ...means, element("small", {}, group.size)));
  };
  const rows = down.labels.map((label, place) => element("tr", {}, heading(label), ...cells[place].map(cell)));
  const table = element("table", { className: "pairs" }, element("tr", {}, ...["", ...across.labels].map(heading)), ...rows);
  return [element("div", { className: "scroll" }, table)];
}

function explore() {
  const picked = [...new Set(findAll("#explore select").map((select) => explorer.features[select.value]))].filter(Boolean);
  const [first, second] = picked;
  const rows = grouped(picked);
  const group = (key, ...labels) => summarised(rows.get(key) ?? [], labels.join(" and "));
  let body;
  if (second) {
    const cells = first.labels.map((one, i) => second.labels.map((other, j) => group(letter(i) + letter(j), one, other)));
    body = (measure) => grid(picked, cells, measure);
  } else {
    const groups = first.labels.map((label, place) => group(letter(place), label)).filter(Boolean);
    if (!first.ordered) groups.sort((a, b) => b.harm - a.harm);
    body = (measure) => bars(groups, measure);
  }
  const panels = MEASURES.map(({ title }, place) => element("div", {}, element("h3", {}, title), ...body(place)));
  find("#breakdown").className = second ? "" : "grid";
  find("#breakdown").replaceChildren(...panels);
}

// The table of rows

const shown = { title: "", size: "", rows: [], most: PAGE, column: -1, descending: true };
const COMPARE = {
  ">=": (a, b) => a >= b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  "<": (a, b) => a < b,
  "=": (a, b) => a === b,
};

/** `carat > 1 and cut = Fair`, where a term that compares no column is looked for in every cell. */
function matcher(query) {
  const names = explorer.columns.map((name) => name.toLowerCase());
  const tests = query.toLowerCase().split(" and ").map((term) => {
    const [, name, sign, wanted] = term.match(/^\s*(.+?)\s*(>=|<=|>|<|=)\s*(.+?)\s*$/) ?? [];
    const column = names.indexOf(name);
    if (column < 0) return (cells) => cells.some((cell) => String(cell ?? "").toLowerCase().includes(term.trim()));
    return ({ [column]: cell }) =>
      typeof cell === "number" ? COMPARE[sign](cell, Number(wanted)) : cell !== null && COMPARE[sign](cell.toLowerCase(), wanted);
  });
  return (row) => tests.every((test) => test(explorer.cells[row]));
}

const collator = new Intl.Collator("en", { numeric: true });

function byColumn(a, b) {
  const [x, y] = [a, b].map((row) => explorer.cells[row][shown.column]);
  if (x === null || y === null) return (x === null) - (y === null);
  return (typeof x === "number" ? x - y : collator.compare(x, y)) * (shown.descending ? -1 : 1);
}

function drawRows() {
  const rows = shown.rows.filter(matcher(find("#filter").value));
  if (shown.column >= 0) rows.sort(byColumn);
  const classOf = (cell) => (typeof cell === "number" ? "number" : cell?.length > 40 ? "long" : "");
  const headings = explorer.columns.map((name, column) => {
    const onclick = () => {
      Object.assign(shown, { descending: shown.column !== column || !shown.descending, column });
      drawRows();
      findAll("#table th button")[column].focus();
    };
    const ariaSort = shown.column === column ? (shown.descending ? "descending" : "ascending") : "none";
    return element("th", { ariaSort, className: classOf(explorer.cells[0][column]) }, element("button", { onclick }, name));
  });
  const cell = (value) => element("td", { className: classOf(value) }, typeof value === "number" ? String(value) : (value ?? ""));
  const lines = rows.slice(0, shown.most).map((row) => element("tr", {}, ...explorer.cells[row].map(cell)));
  find("#table").replaceChildren(element("tr", {}, ...headings), ...lines);
  const size = counted(rows.length) === shown.size ? shown.size : `${rows.length.toLocaleString("en")} of ${shown.size}`;
  find("#count").textContent = `${shown.title}: ${size}`;
  find("#more").hidden = rows.length <= shown.most;
}

function showRows(title, rows, { size, list = "", sortBy = -1, scroll = true }) {
  if (!explorer.cells.length) return;
  Object.assign(shown, { title, size, rows: rows.filter((row) => row < explorer.cells.length), most: PAGE });
  Object.assign(shown, { column: sortBy, descending: !words.higher_is_better });
  find("#filter").value = "";
  for (const part of findAll("[data-about]")) part.hidden = part.dataset.about !== list;
  for (const tab of findAll(".tabs button")) tab.ariaPressed = tab.dataset.list === list;
  drawRows();
  if (scroll) find("#rows").scrollIntoView();
}

function showList({ dataset: { list, title, size } }, scroll) {
  const rows = explorer.lists[list] ?? [...explorer.cells.keys()];
  showRows(title, rows, { size: counted(Number(size ?? rows.length)), list, scroll });
}

function showClass({ dataset: { place, title, size } }) {
  const rows = [...explorer.classes.keys()].filter((row) => explorer.classes[row] === Number(place));
  showRows(title, rows, { size: counted(Number(size)), sortBy: HARM });
}

// Copying

/** MLflow's viewer denies the clipboard's own interface. Where this fails too, the text stays selected. */
function copy(button) {
  getSelection().selectAllChildren(find(button.dataset.copy));
  button.textContent = document.execCommand("copy") ? "Copied" : "Selected: press Ctrl+C";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

function pinSlices() {
  const chosen = findAll("[data-pin]:checked").map((box) => box.dataset.pin);
  find("#pins").textContent = ["segments:", ...chosen].join("\n");
  find("#pins").parentElement.hidden = !chosen.length;
  find("#pins").closest("details").open = true;
}

const on = (selector, event, handle) => findAll(selector).forEach((part) => part.addEventListener(event, (e) => handle(part, e)));

document.body.classList.add("live");
on("[data-copy]", "click", copy);
on("[data-pin]", "change", pinSlices);
on("[data-list]", "click", (button) => showList(button, !button.closest(".tabs")));
on("[data-place]", "click", showClass);
on("#explore select", "change", explore);
on("#filter", "input", drawRows);
on("#more", "click", () => {
  shown.most *= 4;
  drawRows();
});
on("nav a", "click", (link, event) => {
  event.preventDefault(); // in MLflow's viewer the page has no address to go to
  find(link.getAttribute("href")).scrollIntoView();
});
if (explorer.features.length) explore();
if (explorer.cells.length) showList(find(".tabs button"), false);
