// Copies an output into a form's fields, when a button with data-fills is pressed.

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-fills]");
  if (!button) return;
  const texts = JSON.parse(button.dataset.texts);
  const group = document.getElementById(button.dataset.fills);
  for (const field of group.querySelectorAll("input, select, textarea")) {
    const text = texts[field.name] ?? "";
    if (field.type === "radio") field.checked = field.value === text;
    else if (field.value === text) continue;
    else field.value = text;
    if (field.type !== "radio" || field.checked) field.dispatchEvent(new Event("input", { bubbles: true }));
  }
  [...group.querySelectorAll(".field :is(input, select, textarea)")].find((field) => field.offsetParent)?.focus();
});
