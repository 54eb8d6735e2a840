// Gives the pages their keys. Everything works without the scripts.

const all = (selector) => [...document.querySelectorAll(selector)];
const isField = (element) => element?.matches("textarea, input, select");

function moveAmongRows(step) {
  const rows = all("[data-row]");
  rows[Math.max(0, rows.indexOf(document.activeElement) + step)]?.focus();
}

let typing = false; // keys that were meant for a field must not act when a refresh has taken that field away
let selected = null; // the button that its key gave the focus

document.addEventListener("focusin", ({ target }) => (typing = isField(target)));
document.addEventListener("pointerdown", ({ target }) => (typing = isField(target)));
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    typing = false;
    return document.activeElement.blur();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || typing || isField(event.target)) return;
  if (event.target === selected && event.key.length === 1) {
    event.preventDefault(); // only Enter presses it, so that stray text decides nothing
    selected.blur();
  }
  const target = all("[data-key]").find((element) => element.dataset.key === event.key);
  if (target) {
    event.preventDefault();
    target.closest("details")?.setAttribute("open", "");
    target.matches("a") ? target.click() : target.focus();
    selected = target.matches("button") ? target : null;
  } else if (event.key === "j" || event.key === "k") {
    moveAmongRows(event.key === "j" ? 1 : -1);
  }
});
