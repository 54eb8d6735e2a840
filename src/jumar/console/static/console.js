// Gives the pages their keys. Everything works without the scripts.

const all = (selector) => [...document.querySelectorAll(selector)];
const isField = (element) => element?.matches("textarea, input, select");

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
    target.closest("details")?.setAttribute("open", "");
    target.matches("a") ? target.click() : target.focus();
  } else if (event.key === "j" || event.key === "k") {
    moveAmongRows(event.key === "j" ? 1 : -1);
  }
});
