"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const { blind, classes, cases } = data;
const element = (id) => document.getElementById(id);
const PER_PAGE = 60;
const NO_CLASS = -1; // a decision is a class's position, this, or null while there is none

const everyCase = cases.row.map((_, index) => index);
let shown = everyCase;
let cursor = 0;
let decisions = [];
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

function loadDecisions() {
  const prefix = storagePrefix();
  decisions = cases.key.map((key) => JSON.parse(stored((storage) => storage.getItem(prefix + key))));
}

function setDecision(index, decision) {
  const name = storagePrefix() + cases.key[index];
  decisions[index] = decision;
  stored((storage) => (decision === null ? storage.removeItem(name) : storage.setItem(name, decision)));
}

function wordFor(index) {
  const decision = decisions[index];
  if (decision === null) return "";
  if (blind) return decision === NO_CLASS ? "unsure" : "read";
  return decision === NO_CLASS ? "drop" : decision === cases.label[index] ? "keep" : "relabel";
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
  card.className = [wordFor(index), position === cursor && "current", cases.flagged?.[index] && "flagged"]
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
  const rows = data.table.map((row) => [...row]);
  for (const index of everyCase.filter((each) => decisions[each] !== null)) {
    const row = rows[cases.row[index] + 1];
    if (decisions[index] !== NO_CLASS) row[1] = data.classCells[decisions[index]];
    row[2] = wordFor(index);
  }
  const quoted = (cell) => (/[",;\t\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  // The byte-order mark makes Excel read UTF-8.
  const text = `\ufeff${rows.map((row) => row.map(quoted).join(",")).join("\r\n")}\r\n`;
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = blind ? `${element("reading").value.trim() || "reading"}.csv` : "corrected.csv";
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
    ...Object.fromEntries(classes.slice(0, 10).map((_, label) => [(label + 1) % 10, () => decide(label)])),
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
      stored((storage) => storage.removeItem(`${data.storage}//${cases.key[index]}`));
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
