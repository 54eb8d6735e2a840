// Comments on the lines of a diff. Each is a hidden field of the form "revise", whose name says where it stands,
// so it is kept like any other draft and sent with that form. comments.py reads them.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const PREFIX = "comment ";
const [MOST_QUOTED, LONGEST_QUOTED] = [12, 200];

const comments = new Set(); // each has `place`, `field` and `item`, and a `box` while its line is on the page
const list = Object.assign(document.createElement("ol"), { className: "comments" });
let latest = null;

const copyOf = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);
const named = (name) => [...comments].find(({ field }) => field.name === name);
const numberOf = (line, side) => Number(line.firstElementChild.dataset[side]);
const attemptOf = (file) => Number(file.dataset.reviewed) || null;
const fileOf = ({ path, attempt }) =>
  all("[data-reviewed]").find((file) => file.dataset.path === path && attemptOf(file) === attempt);

function linesOf(file, { side, first, last }) {
  return all(".line", file).filter((line) => first <= numberOf(line, side) && numberOf(line, side) <= last);
}

function quoteOf(lines) {
  const sign = (code) => ({ INS: "+", DEL: "-" })[code.tagName] ?? " ";
  const quoted = lines.map(({ children: [, code] }) => sign(code) + [...code.textContent].slice(0, LONGEST_QUOTED).join(""));
  if (quoted.length > MOST_QUOTED) quoted.splice(MOST_QUOTED - 1, quoted.length - MOST_QUOTED, " ...");
  return quoted.join("\n");
}

function placeOf(file, side, ...numbers) {
  const range = { side, first: Math.min(...numbers), last: Math.max(...numbers) };
  return { path: file.dataset.path, attempt: attemptOf(file), ...range, quote: quoteOf(linesOf(file, range)) };
}

function labelOf({ path, attempt, side, first, last }) {
  const lines = first === last ? `line ${last}` : `lines ${first} to ${last}`;
  return `${path}${attempt ? ` of attempt ${attempt}` : ""}, ${side === "old" ? "removed " : ""}${lines}`;
}

function show(comment, text) {
  comment.field.value = comment.item.querySelector("p").textContent = text;
  comment.item.hidden = !text.trim();
  const area = comment.box?.querySelector("textarea");
  if (area && area.value !== text) area.value = text;
  showCount();
}

function write(comment, text) {
  show(comment, text);
  comment.field.dispatchEvent(new Event("input", { bubbles: true }));
}

function showCount() {
  const written = [...comments].filter(({ field }) => field.value.trim()).length;
  for (const badge of all("[data-send] .badge")) badge.textContent = written || "";
}

function add(place) {
  const item = copyOf("comment-item");
  const field = Object.assign(item.querySelector("input"), { name: PREFIX + JSON.stringify(place) });
  const comment = { place, field, item, box: null };
  item.querySelector("a").textContent = labelOf(place);
  item.querySelector("a").onclick = (event) => visit(comment, event);
  item.querySelector("button").onclick = () => remove(comment);
  comments.add(comment);
  list.append(item);
  show(comment, "");
  return comment;
}

function remove(comment) {
  const back = comment.box?.contains(document.activeElement) && comment.lines.at(-1).firstElementChild;
  write(comment, "");
  comments.delete(comment);
  comment.item.remove();
  comment.box?.remove();
  draw();
  if (back) enter(back);
}

function visit(comment, event) {
  event.preventDefault();
  const file = fileOf(comment.place);
  if (file) [file.open, file.hidden] = [true, false];
  file?.scrollIntoView();
  comment.box?.querySelector("textarea").focus();
}

// A comment stands on its lines only while they read as they did. It is listed and sent all the same.
function drawBox(comment) {
  if (comment.box?.isConnected) return;
  const file = fileOf(comment.place);
  const lines = file ? linesOf(file, comment.place) : [];
  const lastOf = (quote) => quote.split("\n").at(-1).slice(1);
  const stands = lines.length && lastOf(quoteOf(lines)) === lastOf(comment.place.quote);
  Object.assign(comment, { box: stands ? copyOf("comment-box") : null, lines });
  comment.item.querySelector(".badge").hidden = stands || Boolean(file && !lines.length);
  if (!stands) return;
  const text = Object.assign(comment.box.querySelector("textarea"), { value: comment.field.value });
  comment.box.querySelector("span").textContent = labelOf(comment.place);
  comment.box.querySelector("[data-remove]").onclick = () => remove(comment);
  text.oninput = () => write(comment, text.value);
  text.onkeydown = (event) => {
    if (event.key !== "Escape" && !(event.key === "Enter" && (event.ctrlKey || event.metaKey))) return;
    event.stopPropagation();
    text.value.trim() ? enter(lines.at(-1).firstElementChild) : remove(comment);
  };
  let above = lines.at(-1);
  while (above.nextElementSibling?.matches(".finding")) above = above.nextElementSibling;
  above.after(comment.box);
}

function draw() {
  for (const comment of comments) drawBox(comment);
  for (const line of all(".line.commented")) line.classList.remove("commented");
  for (const { box, lines } of comments) if (box) for (const line of lines) line.classList.add("commented");
}

// With Shift, the latest comment grows to reach the line.
function commentOn(line, grows) {
  const file = line.closest(".file");
  const earlier = grows && comments.has(latest) && fileOf(latest.place) === file ? latest : null;
  const side = earlier?.place.side ?? (line.matches(".removed") ? "old" : "new");
  const number = numberOf(line, side);
  if (!number) return;
  const place = placeOf(file, side, number, ...(earlier ? [earlier.place.first, earlier.place.last] : []));
  const text = earlier?.field.value ?? "";
  if (earlier) remove(earlier);
  latest = named(PREFIX + JSON.stringify(place)) ?? add(place);
  write(latest, [latest.field.value, text].filter(Boolean).join("\n"));
  draw();
  latest.box.querySelector("textarea").focus();
}

// The agent is told only of the findings that hold, so the comment repeats this one.
function askForFix(finding) {
  let line = finding;
  while (!line.matches(".line")) line = line.previousElementSibling;
  commentOn(line, false);
  const request = `Fix this: ${finding.dataset.says}`;
  if (!latest.field.value.includes(request)) write(latest, `${latest.field.value}\n${request}`.trim());
}

// Tab stops at one line of each file, and the arrows move on from there.
function enter(number) {
  for (const each of all(".at[tabindex='0']", number.closest(".file"))) each.tabIndex = -1;
  number.tabIndex = 0;
  number.focus();
}

// The drafts are the truth, since another tab may have written or sent comments.
function readDrafts() {
  const drafts = jumar.drafts();
  for (const comment of comments) if (comment.field.value && !drafts[comment.field.name]) remove(comment);
  for (const [name, text] of Object.entries(drafts))
    if (name.startsWith(PREFIX)) show(named(name) ?? add(JSON.parse(name.slice(PREFIX.length))), text);
}

function prepare() {
  const form = document.getElementById("revise");
  if (!form || !document.getElementById("comment-box")) {
    for (const { box } of comments) box?.remove(); // they stay among the drafts
    comments.clear();
    list.replaceChildren();
    for (const button of all("[data-fix]")) button.remove();
    for (const number of all(".at[role]")) for (const name of ["role", "tabindex"]) number.removeAttribute(name);
    return draw();
  }
  if (!form.contains(list)) form.prepend(list);
  readDrafts();
  for (const file of all("[data-reviewed]:has(.at:not([role]))")) {
    for (const number of all(".at:not([role])", file)) {
      const { old, new: now } = number.dataset;
      Object.assign(number, { role: "button", tabIndex: -1, ariaLabel: `Comment on ${now ? `line ${now}` : `removed line ${old}`}` });
    }
    if (!file.querySelector(".at[tabindex='0']")) (file.querySelector(":is(.added, .removed) .at") ?? file.querySelector(".at")).tabIndex = 0;
  }
  for (const finding of all("[data-reviewed] .line ~ .finding:not(:has(button))")) finding.append(copyOf("comment-fix"));
  draw();
  showCount();
}

function showForm() {
  const form = document.getElementById("revise");
  form.closest("details")?.setAttribute("open", "");
  form.scrollIntoView({ block: "center" });
  form.elements.message.focus({ preventScroll: true });
}

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-send]")) return showForm();
  if (event.target.matches("[data-fix]")) askForFix(event.target.parentElement);
  if (event.target.matches(".at[role]")) commentOn(event.target.parentElement, event.shiftKey);
});
document.addEventListener("mousedown", (event) => event.target.matches(".at[role]") && event.preventDefault());
document.addEventListener("keydown", (event) => {
  if (!event.target.matches(".at[role]") || event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step && event.key !== "Enter" && event.key !== " ") return;
  event.preventDefault();
  if (!step) return commentOn(event.target.parentElement, event.shiftKey);
  const numbers = all(".at", event.target.closest(".file"));
  enter(numbers[numbers.indexOf(event.target) + step] ?? event.target);
});
for (const name of ["jumar:lines", "jumar:refreshed"]) document.addEventListener(name, prepare);
addEventListener("storage", prepare);
prepare();
