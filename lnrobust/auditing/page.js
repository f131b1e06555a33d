"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const { blind, classes, cases } = data;
const element = (id) => document.getElementById(id);
const PER_PAGE = 60;
const NO_CLASS = -1; // a decision is a class's position, this, or null while there is none

cases.label = blind ? undefined : cases.row.map((row) => data.labels[row]);
const everyCase = cases.row.map((_, index) => index);
let shown = everyCase;
let cursor = 0;
let decisions = []; // by case
const undoable = [];

// Each decision is an item of its own, so two tabs cannot overwrite each other's.
const storagePrefix = () => `${data.storage}/${blind ? element("reading").value.trim() : ""}/`;

function stored(action) {
  try {
    return action(localStorage);
  } catch {
    element("unsaved").hidden = false;
    return null;
  }
}

// What is stored names the label that was judged and the class that was chosen. It lapses if that label changes.
function decisionOn(row) {
  const saved = JSON.parse(stored((storage) => storage.getItem(storagePrefix() + data.keys[row])));
  if (saved && saved.label === classes[data.labels[row]]) {
    if (saved.chosen === undefined) return NO_CLASS;
    if (classes.includes(saved.chosen)) return classes.indexOf(saved.chosen);
  }
  return earlierWord(row) ? data.labels[row] : null;
}

const earlierWord = (row) => ["keep", "relabel"].find((word) => word === data.table[row + 1][2]);

function loadDecisions() {
  decisions = cases.row.map(decisionOn);
}

function setDecision(index, decision) {
  const row = cases.row[index];
  const name = storagePrefix() + data.keys[row];
  const saved = JSON.stringify({ label: classes[data.labels[row]], chosen: classes[decision] });
  decisions[index] = decision;
  stored((storage) => (decision === null ? storage.removeItem(name) : storage.setItem(name, saved)));
}

function wordFor(row, decision) {
  if (decision === null) return "";
  if (blind) return decision === NO_CLASS ? "unsure" : "read";
  return decision === NO_CLASS ? "drop" : decision === data.labels[row] ? (earlierWord(row) ?? "keep") : "relabel";
}

function decide(decision) {
  const index = shown[cursor];
  if (index === undefined) return;
  undoable.push([index, decisions[index]]);
  setDecision(index, decision);
  moveTo(cursor + 1);
}

function undo() {
  if (!undoable.length) return;
  const [index, decision] = undoable.pop();
  setDecision(index, decision);
  moveTo(shown.includes(index) ? shown.indexOf(index) : cursor);
}

function moveTo(position) {
  cursor = Math.max(0, Math.min(shown.length - 1, position));
  draw();
  document.querySelector(".current")?.scrollIntoView({ block: "nearest" });
}

function factsOf(index) {
  if (blind) return "";
  const chance = cases.chance[index];
  const lines = [`Label: ${classes[cases.label[index]]}`];
  if (chance !== null) lines[0] += ` (${Math.round(100 * chance)}% wrong)`;
  if (cases.flagged[index]) lines.push(`Suggested: ${classes[cases.suggested[index]]}`);
  if (cases.copies[index]) lines.push(`Copy, set ${cases.copies[index]}`);
  lines.push(data.groups.map((group) => group.values[group.of[index]]).join(", "));
  return lines.join("\n");
}

function cardOf(position) {
  const index = shown[position];
  const card = element("card").content.firstElementChild.cloneNode(true);
  const [picture, id, facts, choice] = card.children;
  card.className = [wordFor(cases.row[index], decisions[index]), position === cursor && "current", cases.flagged?.[index] && "flagged"]
    .filter(Boolean)
    .join(" ");
  if (cases.picture[index]) picture.src = `data:image/jpeg;base64,${cases.picture[index]}`;
  id.textContent = cases.id[index];
  facts.textContent = factsOf(index);
  choice.append(
    new Option("undecided", "null"),
    ...classes.map((name, label) => new Option(label === cases.label?.[index] ? `${name} (keep)` : name, label)),
    new Option(blind ? "cannot tell" : "drop", NO_CLASS),
  );
  choice.value = String(decisions[index]);
  choice.onchange = () => {
    cursor = position;
    decide(JSON.parse(choice.value));
  };
  card.onclick = (event) => event.target !== choice && moveTo(position);
  return card;
}

function draw() {
  const page = Math.floor(cursor / PER_PAGE);
  const positions = [...shown.keys()].slice(page * PER_PAGE, (page + 1) * PER_PAGE);
  const decided = shown.filter((index) => decisions[index] !== null).length;
  element("cards").replaceChildren(...positions.map(cardOf));
  element("count").textContent = `${decided} of ${shown.length} decided`;
  element("pages").textContent = `${page + 1} / ${Math.max(1, Math.ceil(shown.length / PER_PAGE))}`;
}

function filter() {
  const show = element("show").value;
  const wanted = {
    all: () => true,
    flagged: (index) => cases.flagged[index],
    open: (index) => decisions[index] === null,
    decided: (index) => decisions[index] !== null,
    copies: (index) => cases.copies[index],
  }[show];
  const fits = (select, value) => select.value === "" || Number(select.value) === value;
  shown = everyCase.filter(
    (index) =>
      wanted(index) &&
      fits(element("label"), cases.label[index]) &&
      data.groups.every((group) => fits(group.select, group.of[index])),
  );
  if (show === "copies") shown.sort((one, other) => cases.copies[one] - cases.copies[other]);
  cursor = 0;
  draw();
}

function exportTable() {
  if (blind && !element("reading").reportValidity()) return;
  const constants = blind ? { reader: `by ${element("reading").value.trim()}` } : data.constants;
  const rows = data.table.map((row, at) => [...row, ...(at ? Object.values(constants) : Object.keys(constants))]);
  // An earlier audit of the same images may have shown other rows, and their decisions count too.
  const onPage = new Map(cases.row.map((row, index) => [row, decisions[index]]));
  for (const row of data.keys.keys()) {
    const decision = onPage.has(row) ? onPage.get(row) : decisionOn(row);
    const cells = rows[row + 1];
    if (decision === null) continue;
    if (decision !== NO_CLASS) cells[1] = data.classCells[decision];
    if (cells[2] !== "left out") cells[2] = wordFor(row, decision);
  }
  // The next person to open the page must not find this reader's answers on it.
  if (blind) stored((storage) => storage.removeItem(data.storage));
  const quoted = (cell) => (/[",;\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  // The byte-order mark makes Excel read UTF-8.
  const text = `\ufeff${rows.map((row) => row.map(quoted).join(",")).join("\r\n")}\r\n`;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = blind ? `${element("reading").value.trim()}.csv` : "corrected.csv";
  link.click();
}

function onKey(event) {
  const typing = event.target.matches("input, select") || (event.key === " " && event.target.matches("button, summary"));
  if (event.ctrlKey || event.metaKey || event.altKey || typing) return;
  const index = shown[cursor];
  const enlarged = element("cards").classList;
  const columns = enlarged.contains("enlarged") ? 1 : getComputedStyle(element("cards")).gridTemplateColumns.split(" ").length;
  const actions = {
    arrowleft: () => moveTo(cursor - 1),
    arrowright: () => moveTo(cursor + 1),
    arrowup: () => moveTo(cursor - columns),
    arrowdown: () => moveTo(cursor + columns),
    " ": () => [enlarged.toggle("enlarged"), moveTo(cursor)],
    d: () => decide(NO_CLASS),
    u: undo,
    l: () => document.querySelector(".current select")?.showPicker(),
    ...(blind ? {} : { k: () => decide(cases.label[index]), s: () => decide(cases.suggested[index]) }),
    ...Object.fromEntries(data.digits.map((digit, label) => [digit, () => decide(label)])),
  };
  const action = actions[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
}

function reload() {
  loadDecisions();
  undoable.length = 0;
  draw();
}

if (blind) {
  const reading = element("reading");
  reading.value = stored((storage) => storage.getItem(data.storage)) ?? "";
  let before = reading.value;
  reading.onchange = () => {
    // Answers that were given before any name was typed go with the first name.
    const unnamed = before.trim() ? [] : [...decisions.entries()].filter(([, decision]) => decision !== null);
    loadDecisions();
    for (const [index, decision] of unnamed.filter(([each]) => decisions[each] === null)) {
      stored((storage) => storage.removeItem(`${data.storage}//${data.keys[index]}`));
      setDecision(index, decision);
    }
    before = reading.value;
    stored((storage) => storage.setItem(data.storage, reading.value));
    reading.blur();
    cursor = 0;
    reload();
  };
} else {
  element("label").append(...classes.map((name, label) => new Option(name, label)));
  for (const group of data.groups) {
    const label = document.createElement("label");
    group.select = document.createElement("select");
    group.select.append(new Option("any", ""), ...group.values.map((name, code) => new Option(name, code)));
    label.append(`${group.name} `, group.select);
    element("filters").append(label);
  }
  element("filters").onchange = (event) => {
    event.target.blur();
    filter();
  };
}
const turnPage = (step) => moveTo((Math.floor(cursor / PER_PAGE) + step) * PER_PAGE);
element("earlier").onclick = () => turnPage(-1);
element("later").onclick = () => turnPage(1);
element("export").onclick = exportTable;
document.onkeydown = onKey;
window.onstorage = reload;
reload();
