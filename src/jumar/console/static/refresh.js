// Keeps the page current, and says so when it cannot.
//
// A refresh changes only what the server changed. So it keeps the focus, the selection, typed text, an open
// <details>, and whatever a page's own script has added or set. In a template:
//   id           names an element among its siblings, where they may come and go
//   data-keep    stays, though the server no longer sends it
//   data-ticks   has the page fetched every few seconds, for progress that the ledger does not record
// `document` gets the event "jumar:removing" before an element goes, and "jumar:refreshed" after each refresh.

const POLL_MS = 1000;
const TICK_MS = 3000;
const SENDING_MS = 12_000;
const MAX_PAIRS = 250_000;

const token = new URLSearchParams(location.search).get("token");
const onPage = new WeakMap(); // from a node as the server sent it, to the node on the page

function pair(sent, shown) {
  onPage.set(sent, shown);
  for (let a = sent.firstChild, b = shown.firstChild; a; a = a.nextSibling, b = b.nextSibling) pair(a, b);
  return sent;
}

// Nodes of different identities never turn into each other, so the button in focus keeps its meaning.
function identity(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  const names = ["id", "name", "href", "action"].map((name) => node.getAttribute(name));
  const link = node.matches("tr, li") && !node.id ? node.querySelector("a")?.getAttribute("href") : "";
  return [node.nodeName, ...names, link, node.matches("button, option") ? node.value : ""].join(" ");
}

function likeness(a, b) {
  if (a.nodeType !== Node.ELEMENT_NODE) return a.data === b.data ? 0.2 : 0.1;
  if (a.isEqualNode(b)) return 4;
  return 1 + (a.className === b.className) + (a.firstElementChild?.textContent === b.firstElementChild?.textContent);
}

// Returns, for each fresh node that has one, the old node that it continues. Their order is kept.
function align(old, fresh) {
  const matches = new Map();
  while (old.length && old.at(-1).isEqualNode(fresh.at(-1) ?? null)) matches.set(fresh.pop(), old.pop());
  const [was, is] = [old.map(identity), fresh.map(identity)];
  if (old.length * fresh.length > MAX_PAIRS) {
    fresh.forEach((node, at) => was[at] === is[at] && matches.set(node, old[at]));
    return matches;
  }
  const best = Array.from({ length: old.length + 1 }, () => new Float64Array(fresh.length + 1));
  const joined = (i, j) => (was[i] === is[j] ? likeness(old[i], fresh[j]) + best[i + 1][j + 1] : -1);
  for (let i = old.length - 1; i >= 0; i--)
    for (let j = fresh.length - 1; j >= 0; j--) best[i][j] = Math.max(joined(i, j), best[i + 1][j], best[i][j + 1]);
  for (let i = 0, j = 0; i < old.length && j < fresh.length; ) {
    if (best[i][j] === joined(i, j)) matches.set(fresh[j++], old[i++]);
    else if (best[i][j] === best[i + 1][j]) i++;
    else j++;
  }
  return matches;
}

function updateText(sent, text) {
  const shown = onPage.get(sent);
  let same = 0; // a selection survives in the part that stays
  while (same < text.length && shown.data[same] === text[same]) same++;
  shown.replaceData(same, shown.length - same, text.slice(same));
  sent.data = text;
}

function updateAttributes(sent, fresh) {
  for (const name of new Set([...sent.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (value === sent.getAttribute(name) || (name === "open" && value === null)) continue;
    for (const each of [sent, onPage.get(sent)])
      value === null ? each.removeAttribute(name) : each.setAttribute(name, value);
  }
}

function updateChildren(sent, fresh) {
  const [old, wanted] = [[...sent.childNodes], [...fresh.childNodes]];
  const matches = align([...old], [...wanted]);
  const staying = new Set(matches.values());
  for (const node of old.filter((each) => !staying.has(each))) {
    const shown = onPage.get(node);
    node.remove();
    if (shown.matches?.("[data-keep]")) continue;
    if (shown.nodeType === Node.ELEMENT_NODE) shown.dispatchEvent(new Event("jumar:removing", { bubbles: true }));
    shown.remove();
  }
  let next = null;
  for (const node of wanted.reverse()) {
    if (matches.has(node)) update(matches.get(node), node);
    else {
      const [parent, before] = [onPage.get(sent), onPage.get(next)];
      const shown = parent.insertBefore(document.importNode(node, true), before?.parentNode === parent ? before : null);
      sent.insertBefore(pair(node, shown), next);
    }
    next = matches.get(node) ?? node;
  }
}

function update(sent, fresh) {
  if (sent.isEqualNode(fresh)) return;
  if (sent.nodeType !== Node.ELEMENT_NODE) return updateText(sent, fresh.data);
  updateAttributes(sent, fresh);
  updateChildren(sent, fresh);
}

// The answer to a form, such as a playground's output, cannot be fetched again.
const parts = document.body.dataset.answer === undefined ? ["header", "main"] : ["header"];
const sent = parts.map((part) => document.querySelector(part)).map((shown) => pair(shown.cloneNode(true), shown));
let { pulse } = document.body.dataset;
let fetchedAt = Date.now();
let fetchedFor; // the address's query at that time
let pressing = false; // nothing may move between the press of a button and its release
let sentAt = 0; // nor while a form is on its way
let wake = () => {};

// A page that renews itself must not swap the change below its buttons in silence.
const treeShown = () => document.querySelector("[data-tree]")?.dataset.tree;
let firstTree = treeShown();

function warnOfAnotherChange() {
  const tree = treeShown();
  firstTree ||= tree;
  if (tree) document.getElementById("another-change").hidden = tree === firstTree;
}

async function refresh() {
  const answer = await fetch(`/pulse?token=${token}`, { signal: AbortSignal.timeout(30 * POLL_MS) });
  if (!answer.ok) return answer.status === 403 ? "replaced" : "failing";
  const due = document.querySelector("[data-ticks]") && Date.now() - fetchedAt > TICK_MS;
  const query = location.search;
  if ((await answer.text()) === pulse && query === fetchedFor && !due) return null;
  const fresh = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  if (!fresh.querySelector("main")) return "failing";
  if (pressing || Date.now() - sentAt < SENDING_MS) return null;
  parts.forEach((part, at) => update(sent[at], fresh.querySelector(part)));
  [pulse, fetchedAt, fetchedFor, document.title] = [fresh.body.dataset.pulse, Date.now(), query, fresh.title];
  document.querySelector("[aria-busy]")?.removeAttribute("aria-busy");
  warnOfAnotherChange();
  document.dispatchEvent(new Event("jumar:refreshed"));
  return null;
}

// Without the console, nobody knows whether a run still runs, and no button works.
function showFault(fault) {
  if (!fault && !document.body.classList.contains("stale")) return;
  document.body.classList.toggle("stale", Boolean(fault));
  for (const banner of document.querySelectorAll("[data-fault]")) banner.hidden = banner.dataset.fault !== fault;
  for (const { firstChild: label } of document.querySelectorAll(".badge.running"))
    label.data = fault ? label.data.replace("running", "unknown") : label.data.replace("unknown", "running");
}

async function follow() {
  for (;;) {
    await new Promise((resolve) => setTimeout((wake = resolve), POLL_MS));
    if (!document.hidden) showFault(await refresh().catch(() => "stopped"));
  }
}

document.addEventListener("pointerdown", (event) => (pressing = Boolean(event.target.closest("button, a, summary"))));
for (const name of ["pointerup", "pointercancel", "contextmenu"]) document.addEventListener(name, () => (pressing = false));
document.addEventListener("visibilitychange", () => wake());

// The second click of a double click may land on the next page, where the button means something else.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form[method=post] button")?.type === "submit") event.preventDefault();
});
window.addEventListener("submit", (event) => {
  if (document.body.classList.contains("stale")) event.preventDefault();
  if (event.defaultPrevented) return;
  sentAt = Date.now();
  event.submitter?.setAttribute("aria-busy", "true");
});

// A search shows its results while it is typed.
document.addEventListener("input", ({ target: { form } }) => {
  if (!form?.matches("[role=search]")) return;
  history.replaceState(null, "", `?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`);
  wake();
});

// A notice is said once, and a reload sends no form again.
const address = new URL(location.href);
address.searchParams.delete("notice");
history.replaceState(null, "", address);
fetchedFor = location.search;
follow();
