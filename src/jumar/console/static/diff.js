// Loads the files of a diff as they come into view, unfolds their lines, and finds the way among them.
// `document` gets the event "jumar:lines" whenever lines have come.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const AT_ONCE = 3;

const loading = new WeakMap(); // from a link, to the promise that its lines stand in its place

async function replaceByLines(link) {
  const answer = await fetch(link.href).catch(() => null);
  const page = answer && new DOMParser().parseFromString(await answer.text(), "text/html");
  const lines = page?.querySelector(".diff");
  if (!lines) {
    const why = page?.querySelector("[role=alert]")?.textContent ?? "The console does not answer.";
    link.textContent = `These lines could not be loaded. ${why} Try again`;
    return loading.delete(link);
  }
  const [first, hadFocus] = [lines.querySelector(".at"), link.matches(":focus")];
  // The file that a person went to stays where it is, though one above it grows.
  const held = document.querySelector(".file > summary:focus")?.parentElement;
  const top = held?.getBoundingClientRect().top;
  link.closest(".file").classList.remove("later");
  link.replaceWith(...lines.children);
  if (top >= 0 && top < innerHeight) scrollBy(0, held.getBoundingClientRect().top - top);
  document.dispatchEvent(new Event("jumar:lines"));
  if (hadFocus && first) Object.assign(first, { tabIndex: first.tabIndex }).focus({ preventScroll: true });
}

function load(link) {
  if (link && !loading.has(link)) loading.set(link, replaceByLines(link));
  return loading.get(link);
}

async function open(file) {
  [file.open, file.hidden] = [true, false];
  await load(file.querySelector(".unloaded"));
}

const nearView = new IntersectionObserver(
  (entries) => {
    for (const { target: file, isIntersecting } of entries)
      if (isIntersecting && file.open) load(file.querySelector(".unloaded"));
  },
  { rootMargin: "600px" },
);

const folded = new WeakSet();

function prepare() {
  for (const link of all(".unloaded")) {
    nearView.unobserve(link.closest(".file")); // so that a file which is in view already is reported again
    nearView.observe(link.closest(".file"));
  }
  for (const box of all("[name=viewed]:checked").filter((each) => !folded.has(each))) {
    folded.add(box);
    box.closest(".file").open = false;
  }
}

async function unfoldAll(unfold) {
  const files = all(".files > .file:not([hidden])");
  for (const file of files) file.open = unfold;
  const work = async () => {
    while (files.length) {
      const file = files.shift();
      if (file.open) await open(file);
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
}

async function goTo(file, findingLine) {
  await open(file);
  const finding = file.querySelector(`.finding[data-line="${findingLine}"]`);
  (finding ?? file).scrollIntoView({ block: finding ? "center" : "start" });
  file.querySelector("summary").focus({ preventScroll: true });
}

function filterFiles(field) {
  const change = field.closest(".change");
  const wanted = field.value.trim().toLowerCase();
  for (const each of all("[data-path]", change)) each.hidden = !each.dataset.path.toLowerCase().includes(wanted);
  let hasFiles = false;
  for (const item of all(".file-list li", change).reverse()) {
    if (item.matches(".folder")) [item.hidden, hasFiles] = [!hasFiles, false];
    else hasFiles ||= !item.hidden;
  }
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("a.gap, a[href^='#file-'], [data-unfold]");
  if (!target || event.ctrlKey || event.metaKey) return;
  if (target.dataset.unfold) return unfoldAll(target.dataset.unfold === "true");
  event.preventDefault();
  if (target.matches(".gap")) return load(target);
  const file = document.getElementById(target.hash.slice(1));
  if (file) goTo(file, target.dataset.finding);
});
document.addEventListener("input", ({ target }) => {
  if (target.matches(".file-list input")) filterFiles(target);
  if (!target.matches("[name=viewed]")) return;
  const file = target.closest(".file");
  file.open = !target.checked;
  file.scrollIntoView({ block: "nearest" });
});
// A file that is folded is not loaded until it is opened.
document.addEventListener(
  "toggle",
  ({ target: file }) => {
    if (!file.matches(".file[open]:has(.unloaded)")) return;
    nearView.unobserve(file);
    nearView.observe(file);
  },
  true,
);
document.addEventListener("jumar:refreshed", prepare);
prepare();
