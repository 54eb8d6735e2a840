// Keeps what was typed in a page's forms until the form is carried out, across reloads and visits.
//
// It covers each named field of a form with method="post", unless the field has data-no-draft.
// A script that makes fields of its own reads `jumar.drafts()` to make them again, and sends an "input"
// event from a field whose value it sets. A hidden field is covered from then on.

const KEY = `jumar drafts 1 ${document.body.dataset.project} ${location.pathname}`;
const SENT = "jumar sent 1";

const read = (key) => JSON.parse(localStorage.getItem(key) ?? "{}");
const isToggle = (field) => field.type === "checkbox" || field.type === "radio";
const isCovered = (field) =>
  field.matches("textarea[name], input[name], select[name]") &&
  !field.matches("[data-no-draft], [name=once]") &&
  field.form?.method === "post";
const fieldsIn = (root) => [...root.querySelectorAll("textarea, input, select")].filter(isCovered);
const nameOf = (field) => (field.type === "checkbox" ? `${field.name}=${field.value}` : field.name);

function write(key, drafts) {
  if (Object.keys(drafts).length) localStorage.setItem(key, JSON.stringify(drafts));
  else localStorage.removeItem(key);
}

function save({ target: field }) {
  if (!isCovered(field)) return;
  const drafts = { ...read(KEY), [nameOf(field)]: field.type === "checkbox" ? field.checked : field.value };
  if (field.value === "" && (field.type === "hidden" || field.defaultValue === "")) delete drafts[field.name];
  write(KEY, drafts);
}

function differsFromPage(field) {
  if (field.type === "radio") return field.checked && !field.defaultChecked;
  if (field.type === "checkbox") return field.checked !== field.defaultChecked;
  if (!field.options) return field.value !== field.defaultValue;
  return field.selectedIndex !== Math.max(0, [...field.options].findIndex((option) => option.defaultSelected));
}

const restored = new WeakSet();

function restore() {
  const drafts = read(KEY);
  for (const field of fieldsIn(document).filter((each) => !restored.has(each))) {
    restored.add(field);
    const draft = drafts[nameOf(field)];
    if (draft === undefined) continue;
    if (isToggle(field)) field.checked = field.type === "radio" ? field.value === draft : draft;
    else if (!field.options || [...field.options].some((option) => option.value === draft)) field.value = draft;
    if (field.matches("textarea") && draft) field.closest("details")?.setAttribute("open", "");
  }
}

// Only the page that a form leads to knows whether it was carried out.
function forgetWhatWasDone() {
  const { key, names } = JSON.parse(sessionStorage.getItem(SENT) ?? "{}");
  sessionStorage.removeItem(SENT);
  if (key && document.body.dataset.done !== undefined)
    write(key, Object.fromEntries(Object.entries(read(key)).filter(([name]) => !names.includes(name))));
}

function isEdited(field) {
  if (!isCovered(field) || isToggle(field) || !field.value) return false;
  return field.type === "hidden" ? Boolean(read(KEY)[field.name]) : differsFromPage(field);
}

function described(field) {
  const label = field.matches("textarea") ? "" : field.labels?.[0]?.firstChild?.textContent.trim();
  return (label ? `${label}: ` : "") + (field.selectedOptions?.[0].text ?? field.value);
}

// A field can go while someone types in it, as when the decision is made elsewhere. Its text shows until it is back.
const standIns = new Map(); // by the field's name

function standIn(field) {
  const isInUse = field === document.activeElement && field.matches("textarea");
  const box = Object.assign(document.createElement(isInUse ? "textarea" : "pre"), { textContent: described(field) });
  standIns.get(field.name)?.remove();
  standIns.set(field.name, box);
  Object.assign(document.getElementById("typed"), { hidden: false }).append(box);
  if (!isInUse) return;
  box.ariaLabel = "What you had typed";
  box.oninput = () => write(KEY, { ...read(KEY), [field.name]: box.value });
  box.focus();
  box.setSelectionRange(field.selectionStart, field.selectionEnd);
}

function returnToFields() {
  for (const field of fieldsIn(document).filter((each) => standIns.has(each.name))) {
    if (standIns.get(field.name) === document.activeElement) field.focus();
    standIns.get(field.name).remove();
    standIns.delete(field.name);
  }
  document.getElementById("typed").hidden = !standIns.size;
}

document.addEventListener("input", save);
document.addEventListener("submit", ({ target: form }) => {
  const names = [...form.elements].filter(isCovered).map(nameOf);
  sessionStorage.setItem(SENT, JSON.stringify({ key: KEY, names }));
});
document.addEventListener("jumar:removing", ({ target }) => {
  // Not by the drafts, which another tab forgets once it has sent the same form.
  [target, ...fieldsIn(target)].filter(isEdited).forEach(standIn);
});
document.addEventListener("jumar:refreshed", () => {
  restore();
  queueMicrotask(returnToFields); // once the page's other scripts have made their fields again
});

window.jumar = { drafts: () => read(KEY) };
forgetWhatWasDone();
// A person can type before this script has loaded, and that is newer than any draft.
for (const field of fieldsIn(document).filter(differsFromPage)) save({ target: field });
restore();
