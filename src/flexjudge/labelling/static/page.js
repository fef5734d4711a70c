// Sends an answer, and swaps in the next item once the server has it on disk.

// Work on the next item waits until this one has been drawn.
const AHEAD_DELAY_MS = 100;

const view = document.getElementById("view");
const problem = document.getElementById("problem");
let busy = false;
let imagesAhead = [];

async function send(address, body) {
  // A key that is pressed before the next item shows was not meant for that item.
  if (busy) return;
  busy = true;
  try {
    const response = await fetch(address, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    if (response.ok) show(text);
    else complain(`Not saved. ${text}`);
  } catch {
    complain("Not saved, since flexjudge has stopped. Run the same command again, and open the address that it prints.");
  } finally {
    busy = false;
  }
}

function show(html) {
  problem.hidden = true;
  view.innerHTML = html;
  scrollTo(0, 0);
  prepare();
}

function complain(text) {
  problem.textContent = text;
  problem.hidden = false;
}

function prepare() {
  view.querySelector("input")?.focus({ preventScroll: true });
  for (const medium of view.querySelectorAll("img, video, audio")) {
    const hasFailed = medium.error || (medium.complete && !medium.naturalWidth);
    if (hasFailed) explain(medium);
    else medium.addEventListener("error", () => explain(medium));
  }
  setTimeout(fetchAhead, AHEAD_DELAY_MS);
}

// The next item's images are held ready, and the server gets time to convert its clips.
function fetchAhead() {
  imagesAhead = [];
  for (const ahead of view.querySelectorAll(".ahead")) {
    if (ahead.dataset.kind === "image") imagesAhead.push(Object.assign(new Image(), { src: ahead.value }));
    else fetch(ahead.value, { headers: { Range: "bytes=0-0" } }).catch(() => {});
  }
  for (const image of imagesAhead) image.decode().catch(() => {});
}

function explain(medium) {
  const note = Object.assign(document.createElement("p"), {
    className: "broken",
    textContent: "This file cannot be shown, and the terminal may say why. Skip the item if you need it.",
  });
  (medium.closest("a") ?? medium).replaceWith(note);
}

view.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  // The second half of a double click would land on the next item.
  if (!button || event.detail > 1) return;
  if (button.dataset.answer) send("answers", { item: button.dataset.item, answer: button.dataset.answer });
  if (button.id === "skipped") send("skipped", {});
});

view.addEventListener("submit", (event) => {
  event.preventDefault();
  send("answers", { item: event.target.dataset.item, answer: event.target.querySelector("input").valueAsNumber });
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  // On a layout with no Latin letters, a key counts by its place.
  const key = /^[\x20-\x7e]+$/.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)/, "");
  const button = [...view.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key.toLowerCase());
  if (!button) return;
  event.preventDefault();
  if (!event.repeat) button.click();
});

prepare();
