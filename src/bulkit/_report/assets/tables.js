"use strict";
// Tables that sort, search, filter and download. Their data is a list of columns; parts.py names the styles.
const LISTED_MEMBERS = 4;
const MORE_ROWS = 50;
const LONGEST_UNBROKEN = 16;
const [EXACT, PARTIAL, NO_MATCH] = [0, 1, 2];

const namesOf = ({ style }) => ({ id: DATA.genes.ids, samples: DATA.samples })[style] ?? DATA.genes.labels;
const membersOf = (column, row) => [...column.values.subarray(column.starts[row], column.starts[row + 1])];
const geneButton = (gene) => button(DATA.genes.labels[gene], () => openGene(gene), "link");
const breakable = (text) => (text.length > LONGEST_UNBROKEN ? text.split(/(?<=_)/).flatMap((part) => [part, element("wbr")]) : [text]);

// A set holds symbols, so only the first probe of each is listed.
function listedMembers(column, row) {
  const seen = new Set();
  const isNew = (gene) => !seen.has(DATA.genes.labels[gene]) && seen.add(DATA.genes.labels[gene]);
  return column.style === "symbols" ? membersOf(column, row).filter(isNew) : membersOf(column, row);
}

function plainValue(column, row) {
  if (column.starts) return listedMembers(column, row).map((member) => namesOf(column)[member]).join(";");
  const value = column.values[row];
  if (column.numeric) return column.style === 0 ? value : Number(value.toPrecision(5));
  return column.style === "text" ? value : namesOf(column)[value];
}

function memberList(column, row, first) {
  const members = listedMembers(column, row);
  const list = element("div", { className: "members" });
  function show(count) {
    const named = (member) => (column.style === "samples" ? DATA.samples[member] : geneButton(member));
    const shown = members.slice(0, count);
    shown.push(...members.slice(count).filter(first).slice(0, LISTED_MEMBERS)); // what the reader searched for
    list.replaceChildren(...shown.flatMap((member, index) => [index ? ", " : "", named(member)]));
    if (shown.length < members.length) list.append(" ", button(`all ${members.length.toLocaleString("en")}`, () => show(Infinity), "all"));
  }
  show(LISTED_MEMBERS);
  return list;
}

function tableCell(column, row, query = "") {
  const value = column.values[row];
  if (column.numeric) return element("td", { className: "number" }, formatted(value, column.style));
  if (column.starts) return element("td", {}, memberList(column, row, (member) => namesOf(column)[member].toLowerCase() === query));
  return element("td", {}, ...(column.style === "gene" ? [geneButton(value)] : breakable(plainValue(column, row))));
}

// Gives a function that tells how well a row matches. Members count only by their whole name.
function matcher(column, query) {
  const ofText = (text) => (text.toLowerCase() === query ? EXACT : text.toLowerCase().includes(query) ? PARTIAL : NO_MATCH);
  if (column.style === "text") return (row) => ofText(column.values[row]);
  const matches = column.style === "samples" ? DATA.samples.map(ofText) : DATA.genes.ids.map((_, gene) => geneMatch(gene, query));
  if (!column.starts) return (row) => matches[column.values[row]];
  return (row) => (membersOf(column, row).some((member) => matches[member] === EXACT) ? EXACT : NO_MATCH);
}

function searched(table, rows, query) {
  const matchers = table.columns.filter((column) => !column.numeric).map((column) => matcher(column, query));
  const matches = rows.map((row) => Math.min(NO_MATCH, ...matchers.map((match) => match(row))));
  return [EXACT, PARTIAL].flatMap((wanted) => rows.filter((_, index) => matches[index] === wanted));
}

function sorted(rows, column, sign) {
  const keyOf = (row) => (column.starts ? listedMembers(column, row).length : column.numeric ? column.values[row] : plainValue(column, row));
  const compare = column.numeric || column.starts ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  const isEmpty = (key) => key === "" || Number.isNaN(key); // These go last in either direction.
  const keyed = rows.map((row) => [keyOf(row), row]);
  return keyed.sort(([a], [b]) => isEmpty(a) - isEmpty(b) || sign * compare(a, b)).map(([, row]) => row);
}

// Adds a field for a limit, and gives a function that applies it to some rows.
function limitField(controls, label, column, placeholder, passes) {
  if (!column) return (rows) => rows;
  const field = element("input", { type: "number", min: 0, step: "any", placeholder });
  controls.append(element("label", {}, label, field));
  return (rows) => (field.value === "" ? rows : rows.filter((row) => passes(column.values[row], field.valueAsNumber)));
}

function activateTable(box) {
  const table = DATA.tables[box.dataset.table];
  const { columns } = table;
  const headings = [...box.querySelectorAll("th")];
  const controls = element("div", { className: "controls", oninput: select });
  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search this table" });
  const filters = [
    limitField(controls, "Adjusted p <", columns[table.padj], "any", (p, limit) => p < limit),
    limitField(controls, "|log₂ fold change| ≥", columns[table.log2fc], "any", (change, limit) => Math.abs(change) >= limit),
  ];
  const more = button("Show more", () => show((shown += MORE_ROWS)));
  const query = () => search.value.trim().toLowerCase();
  let [order, shown] = [[...Array(table.length).keys()], table.shown];
  let selected = order;

  function select() {
    selected = filters.reduce((rows, filter) => filter(rows), order);
    if (query()) selected = searched(table, selected, query());
    show();
  }

  function show() {
    const line = (row) => element("tr", {}, ...columns.map((column) => tableCell(column, row, query())));
    box.querySelector("tbody").replaceChildren(...selected.slice(0, shown).map(line));
    more.hidden = selected.length <= shown;
    const count = `${more.hidden ? "" : `${shown} of `}${counted(selected.length, "row")}`;
    box.querySelector(".count").textContent = selected.length ? count : `No row matches. ${whyNoRow(table, query())}`;
  }

  function sortBy(index) {
    const sign = headings[index].ariaSort === "ascending" ? -1 : 1;
    for (const other of headings) other.removeAttribute("aria-sort");
    headings[index].ariaSort = sign > 0 ? "ascending" : "descending";
    order = sorted(order, columns[index], sign);
    select();
  }

  function download() {
    const rows = selected.map((row) => columns.map((column) => plainValue(column, row)));
    downloadCsv(table.name, [columns.map((column) => column.heading), ...rows]);
  }

  headings.forEach((heading, index) => heading.replaceChildren(button(heading.textContent, () => sortBy(index))));
  controls.append(search);
  box.querySelector(".bar").append(controls);
  box.querySelector(".aside").append(more, button("Download CSV", download));
  show();
}
