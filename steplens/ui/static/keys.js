// The keyboard: / to search, j and k through rows, arrows through a chart, and the review queue's own keys.

const rows = () => [...document.querySelectorAll("[data-row]")];
const holderOf = (row) => row.closest("tr, details") ?? row;

function move(by) {
  const all = rows();
  const at = all.findIndex((row) => holderOf(row).contains(document.activeElement));
  const next = all[at < 0 ? 0 : at + by];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: next.matches(".doubt") ? "start" : "nearest" });
}

const labelled = [];

async function stored(within) {
  while (within.querySelector("[aria-busy]")) await new Promise((resolve) => setTimeout(resolve, 50));
}

// Labelling moves on, so on a step with no label this undoes the latest one.
async function undo(card) {
  if (!(card = labelled.includes(card) ? card : labelled.at(-1))) return;
  await stored(card);
  card.querySelector("[data-key=u]").click();
  card.scrollIntoView({ block: "start" });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const { key, target } = event;
  const card = target.closest(".doubt");
  const isTyping = target.matches("input, textarea, select");
  const control = card && [...card.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key);
  const search = document.querySelector("[type=search]");

  if (key === "Escape" && target.closest(".menu[open]")) {
    Object.assign(target.closest(".menu"), { open: false }).firstElementChild.focus();
  } else if (isTyping && card && (key === "Enter" || key === "Escape")) card.focus();
  else if (isTyping && key === "Escape") target.blur();
  else if (isTyping) return;
  else if (key === "/" && search) search.focus();
  else if (key === "j" || key === "k") move(key === "j" ? 1 : -1);
  else if (key === "u" && queue && !event.repeat) undo(card);
  else if (control?.matches("input")) control.focus();
  else if (control && !event.repeat) control.click();
  else if (target.matches(".mark") && (key === "ArrowLeft" || key === "ArrowRight")) {
    const marks = [...target.parentElement.querySelectorAll(".mark")];
    marks[marks.indexOf(target) + (key === "ArrowRight" ? 1 : -1)]?.focus();
  } else return;
  event.preventDefault();
});

const queue = document.querySelector("[data-queue]");
if (queue) {
  if (document.activeElement === document.body) rows()[0]?.focus({ preventScroll: true });
  // The next step is offered at once, while the label is being stored.
  queue.addEventListener("submit", ({ target, submitter }) => {
    const card = target.closest(".doubt");
    card.focus({ preventScroll: true });
    if (labelled.includes(card)) labelled.splice(labelled.indexOf(card), 1);
    if (submitter.name) {
      labelled.push(card);
      move(1);
    }
  });
  // Labelled steps leave the queue by themselves, so only the others are skipped.
  queue.querySelector("[data-skip]")?.addEventListener("click", async (event) => {
    event.preventDefault();
    const link = event.currentTarget;
    await stored(queue);
    const url = new URL(link.href);
    const passed = queue.querySelectorAll(".doubt:not(:has([aria-pressed=true]))").length;
    url.searchParams.set("skip", Number(link.dataset.skip) + passed);
    location.assign(url);
  });
}
