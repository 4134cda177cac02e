// What pages gain from a script: parts on demand, live regions, forms that keep their input, and chart details.
// Markup only ever comes from the server's templates; all else is written as text.

const root = document.documentElement;
const LIVE_MS = 1000;
const UNREACHABLE = "The server cannot be reached.";

if (localStorage.scheme) root.dataset.scheme = localStorage.scheme;

function on(type, selector, handle, capture = false) {
  const listen = (event) => {
    const element = event.target.closest?.(selector);
    if (element) handle(element, event);
  };
  document.addEventListener(type, listen, capture);
}

async function pageOf(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

async function causeOf(response) {
  if (!response) return UNREACHABLE;
  if (response.headers.get("content-type")?.includes("json")) return (await response.json()).detail;
  return (await pageOf(response)).querySelector("[role=alert]")?.textContent ?? `The server answered ${response.status}.`;
}

function alertOf(text) {
  return Object.assign(document.createElement("p"), { role: "alert", textContent: text });
}

async function load(holder) {
  const place = holder.querySelector("[data-loaded]");
  if (!holder.dataset.isLoaded) place.replaceChildren(Object.assign(alertOf("Loading…"), { role: "status" }));
  const response = await fetch(holder.dataset.load).catch(() => null);
  if (!response?.ok) return place.replaceChildren(alertOf(await causeOf(response)));
  const part = (await pageOf(response)).getElementById("part");
  if (!part) return location.reload(); // the answer is another page, such as the one to sign in
  part.removeAttribute("id");
  place.replaceChildren(part);
  holder.dataset.isLoaded = "true";
}

on("toggle", "details[data-load]", (details, event) => {
  if (details === event.target && details.open && !details.dataset.isLoaded) load(details);
}, true);

// A live region is replaced by its newer self until that is no longer live.
async function follow(region, shown = region.outerHTML) {
  await new Promise((resolve) => setTimeout(resolve, LIVE_MS));
  const response = document.hidden ? null : await fetch(region.dataset.live || location.href).catch(() => null);
  const fresh = response?.ok && (await pageOf(response)).getElementById(region.id);
  if (!fresh || fresh.outerHTML === shown) return follow(region, shown);
  const [markup, focused] = [fresh.outerHTML, document.activeElement.id];
  const opened = [...region.querySelectorAll("details[open][id]")];
  region.replaceWith(fresh);
  for (const { id } of opened) document.getElementById(id)?.setAttribute("open", "");
  document.getElementById(focused)?.focus({ preventScroll: true });
  if (fresh.hasAttribute("data-live")) follow(fresh, markup);
}

// A form that is refused says why in place, and keeps what was typed.
on("submit", "form[data-send]", async (form, event) => {
  event.preventDefault();
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.ariaBusy = "true";
  form.querySelector("[role=alert]")?.remove();
  const body = new FormData(form, event.submitter);
  const response = await fetch(form.action, { method: "POST", body }).catch(() => null);
  form.ariaBusy = null;
  if (!response?.ok) {
    form.append(alertOf(await causeOf(response)));
    form.scrollIntoView({ block: "nearest" });
  } else if (form.dataset.send === "in place" && !response.redirected) {
    for (const button of form.querySelectorAll("[aria-pressed]")) button.ariaPressed = button === event.submitter;
    document.querySelectorAll("div[data-load]").forEach(load);
  } else location.assign(response.headers.get("location") ?? response.url);
});

// Filters apply at once, and empty ones stay out of the URL.
on("submit", "form[data-apply]", (form, event) => {
  event.preventDefault();
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  sessionStorage.focused = document.activeElement.name ?? "";
  location.assign(location.pathname + (query.size ? `?${query}` : ""));
});
on("change", "form[data-apply=''] select", (select) => {
  if (select.name === "period") select.form.querySelectorAll("[name=since], [name=until]").forEach((date) => date.remove());
  select.form.requestSubmit();
});

on("click", "[data-theme]", () => {
  const isDark = root.dataset.scheme ? root.dataset.scheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.scheme = root.dataset.scheme = isDark ? "light" : "dark";
});

on("click", "[data-copy]", async (button) => {
  // The clipboard is closed to pages on plain HTTP, where the selection is left for the user to copy.
  const code = button.parentElement.querySelector("pre");
  getSelection().selectAllChildren(code);
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(code.textContent);
  button.textContent = "Copied";
});

on("click", "html", (_, event) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(event.target);
});

function showDetail(mark) {
  const tip = Object.assign(document.querySelector(".tip"), { textContent: mark.ariaLabel, hidden: false });
  const { left, width, top } = mark.getBoundingClientRect();
  tip.style.left = `${Math.max(8, Math.min(left + (width - tip.offsetWidth) / 2, root.clientWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${Math.max(8, top - tip.offsetHeight - 6)}px`;
}
for (const type of ["pointerover", "focusin"]) on(type, ".mark", showDetail);
for (const type of ["pointerout", "focusout"]) on(type, ".mark", () => (document.querySelector(".tip").hidden = true));

document.addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("div[data-load]").forEach(load);
  document.querySelectorAll("[data-live]").forEach((region) => follow(region));
  const page = document.querySelector(".top nav [aria-current]");
  if (page) page.parentElement.scrollLeft = page.offsetLeft - root.clientWidth / 2;
  [...document.querySelectorAll("form[data-apply=''] :is(select, [type=search])")]
    .find((control) => control.name === sessionStorage.focused)
    ?.focus();
  delete sessionStorage.focused;
  const opened = document.querySelector("[data-opened]");
  if (opened && !location.hash) {
    opened.firstElementChild.focus({ preventScroll: true });
    opened.scrollIntoView({ block: opened.offsetHeight < innerHeight - 100 ? "nearest" : "start" });
  }
});
