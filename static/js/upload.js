// The upload page: asks which files are wanted, sends each in its own request, and shows what became of it.

import { chosen, dropped } from "./dropped-files.js";

const AT_ONCE = 4;
const TALLIED = { added: "added", restored: "restored", known: "already uploaded", skipped: "skipped", refused: "not added" };

const form = document.querySelector("#upload");
const retry = document.querySelector("#retry");
const counts = { waiting: 0, sending: 0, added: 0, restored: 0, known: 0, skipped: 0, refused: 0 };
const queue = [];
const failed = new Set();
let senders = 0;
let isTallyDue = false;

const refused = (message) => ({ state: "refused", message });
const left = () => counts.waiting + counts.sending;
const number = (count) => count.toLocaleString("en");

function mark(item, { state, message }) {
  if (item.state) counts[item.state]--;
  counts[state]++;
  item.state = item.row.dataset.state = state;
  item.row.lastElementChild.textContent = message;
  if (state === "refused" && item.file) failed.add(item);
  else failed.delete(item);
  if (!isTallyDue) setTimeout(tally, 100);
  isTallyDue = true;
}

function tally() {
  isTallyDue = false;
  const states = Object.keys(TALLIED);
  const done = states.reduce((sum, state) => sum + counts[state], 0);
  const phrases = states.filter((state) => counts[state]).map((state) => `${number(counts[state])} ${TALLIED[state]}`);
  if (left()) phrases.push(`${number(left())} to go`);
  document.querySelector("#tally").textContent = phrases.join(" · ");
  Object.assign(document.querySelector("#sent"), { hidden: !left(), max: done + left(), value: done });
  document.querySelector("#report .filter").hidden = !counts.refused && !counts.skipped;
  Object.assign(retry, { hidden: !failed.size, textContent: `Retry ${number(failed.size)}` });
}

/** The server's answer, or { failure } with the cause. */
async function post(url, body) {
  try {
    // Signing in again in another tab changes the token, and Retry must then work.
    const token = document.cookie.match(/\brbir_csrf=(\w+)/)?.[1] ?? form.elements.csrfmiddlewaretoken.value;
    const headers = { Accept: "application/json", "X-CSRFToken": token };
    const response = await fetch(url, { method: "POST", body, headers, redirect: "manual" });
    if (response.ok) return await response.json();
    if (response.status === 413) return { failure: "This is more than the server accepts." };
    if (response.type === "opaqueredirect" || [401, 403].includes(response.status)) {
      return { failure: "Sign in again in another tab, then retry." };
    }
    return { failure: `The server answered with error ${response.status}.` };
  } catch {
    return { failure: "It could not be sent: the server is out of reach, or the file has changed." };
  }
}

/** For each item, a receipt if it need not be sent. */
async function plan(items) {
  const listed = JSON.stringify(items.map(({ name, file }) => [name, file.size]));
  const { receipts, failure } = await post(form.dataset.planUrl, new Blob([listed], { type: "application/json" }));
  return receipts ?? items.map(() => refused(failure));
}

async function send(item) {
  const body = new FormData();
  body.append("names", item.name);
  body.append("photos", item.file);
  const { receipts, failure } = await post(form.action, body);
  // A server with no room for the request can only hang up, but will say so when asked.
  return receipts?.[0] ?? (await plan([item]))[0] ?? refused(failure);
}

async function sendQueued() {
  senders++;
  while (queue.length) {
    const item = queue.shift();
    mark(item, { state: "sending", message: "Sending…" });
    mark(item, await send(item));
  }
  senders--;
}

async function enqueue(items) {
  for (const item of items) mark(item, { state: "waiting", message: "Waiting" });
  const receipts = await plan(items);
  items.forEach((item, i) => (receipts[i] ? mark(item, receipts[i]) : queue.push(item)));
  while (senders < AT_ONCE && queue.length) sendQueued();
}

function add(items) {
  if (!items.length) return;
  const blank = document.querySelector("#receipt").content.firstElementChild;
  for (const item of items) {
    item.row = document.querySelector("#receipts").appendChild(blank.cloneNode(true));
    item.row.firstElementChild.textContent = item.name;
    if (!item.file) mark(item, refused("Your browser could not read it."));
  }
  document.querySelector("#report").hidden = false;
  enqueue(items.filter(({ file }) => file));
}

document.querySelector("#folder").hidden = false;
form.addEventListener("change", ({ target }) => {
  add(chosen(target));
  target.value = "";
});
retry.addEventListener("click", () => enqueue([...failed]));

// The whole window takes the drop: a near miss would otherwise open the photo in place of the page.
addEventListener("dragover", (event) => {
  event.preventDefault();
  form.classList.add("over");
});
addEventListener("dragleave", () => form.classList.remove("over"));
addEventListener("drop", async (event) => {
  event.preventDefault();
  form.ariaBusy = true;
  add(await dropped(event.dataTransfer));
  form.ariaBusy = false;
  form.classList.remove("over");
});

addEventListener("beforeunload", (event) => {
  if (left()) event.preventDefault();
});
