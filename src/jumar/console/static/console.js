// Keeps the page current, and gives it keys. Everything works without this file.

const token = new URLSearchParams(location.search).get("token");
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const isField = (element) => element?.matches("textarea, input, select");

// A refresh must never take away what a person typed, or move what they are about to press.
function busy() {
  const edited = all("textarea, input").some((field) => field.value !== field.defaultValue);
  return edited || document.activeElement.closest("form") || !getSelection().isCollapsed;
}

async function refresh() {
  const pulse = await (await fetch(`/pulse?token=${token}`)).text();
  if (pulse === document.body.dataset.pulse || busy()) return;
  const fresh = new DOMParser().parseFromString(await (await fetch(location.href)).text(), "text/html");
  if (busy() || !fresh.querySelector("main")) return;
  const open = all("details").map((details) => details.open);
  all("details", fresh).forEach((details, index) => (details.open = open[index] ?? details.open));
  for (const part of ["header", "main"]) document.querySelector(part).replaceWith(fresh.querySelector(part));
  document.body.dataset.pulse = fresh.body.dataset.pulse;
  document.title = fresh.title;
}

async function follow() {
  const reached = document.hidden || (await refresh().then(() => true, () => false));
  document.getElementById("offline").hidden = reached;
  setTimeout(follow, 1000);
}

function moveAmongRows(step) {
  const rows = all("[data-row]");
  rows[Math.max(0, rows.indexOf(document.activeElement) + step)]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return document.activeElement.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || isField(event.target)) return;
  const target = all("[data-key]").find((element) => element.dataset.key === event.key);
  if (target) {
    event.preventDefault();
    // A button only takes the focus, so that a stray key decides nothing.
    target.matches("a") ? target.click() : target.focus();
  } else if (event.key === "j" || event.key === "k") {
    moveAmongRows(event.key === "j" ? 1 : -1);
  }
});

if (document.body.dataset.pulse) follow();
