// The upload page: sends each file in its own request, a few at a time, and shows what became of it.

const AT_ONCE = 3;
const TALLIED = { added: "added", known: "already uploaded", refused: "not added" };

const form = document.querySelector("#upload");
const input = form.elements.photos;
const queue = [];
const counts = { added: 0, known: 0, refused: 0 };
let sending = 0;

function mark(row, { state, message }) {
  row.dataset.state = state;
  row.querySelector(".message").textContent = message;
}

function tally() {
  const left = queue.length + sending;
  const done = counts.added + counts.known + counts.refused;
  const phrases = Object.keys(counts).filter((state) => counts[state]).map((state) => `${counts[state]} ${TALLIED[state]}`);
  if (left) phrases.push(`${left} to go`);
  document.querySelector("#tally").textContent = phrases.join(" · ");
  Object.assign(document.querySelector("#sent"), { hidden: !left, max: done + left, value: done });
}

async function send(file) {
  const refused = (message) => ({ state: "refused", message });
  const body = new FormData();
  body.append("csrfmiddlewaretoken", form.elements.csrfmiddlewaretoken.value);
  body.append(input.name, file);
  try {
    const headers = { Accept: "application/json" };
    const response = await fetch(form.action, { method: "POST", body, headers, redirect: "manual" });
    if (response.ok) return (await response.json()).receipts[0];
    if (response.status === 413) return refused("The file is larger than the server accepts.");
    if (response.type === "opaqueredirect" || response.status === 403) return refused("Sign in again, then retry.");
    return refused(`The server answered with error ${response.status}.`);
  } catch {
    return refused("It could not be sent: the server is out of reach, or this is a folder.");
  }
}

async function sendQueued() {
  sending++;
  while (queue.length) {
    const { file, row } = queue.shift();
    mark(row, { state: "sending", message: "Sending…" });
    tally();
    const receipt = await send(file);
    mark(row, receipt);
    counts[receipt.state]++;
  }
  sending--;
  tally();
}

function add(files) {
  for (const file of files) {
    const row = document.querySelector("#receipt").content.firstElementChild.cloneNode(true);
    row.querySelector(".name").textContent = file.name;
    mark(row, { state: "waiting", message: "Waiting" });
    document.querySelector("#receipts").append(row);
    document.querySelector("#report").hidden = false;
    queue.push({ file, row });
  }
  while (sending < AT_ONCE && queue.length) sendQueued();
}

input.addEventListener("change", () => {
  add(input.files);
  input.value = "";
});

// The whole window takes the drop: a near miss would otherwise open the photo in place of the page.
addEventListener("dragover", (event) => {
  event.preventDefault();
  form.classList.add("over");
});
addEventListener("dragleave", () => form.classList.remove("over"));
addEventListener("drop", (event) => {
  event.preventDefault();
  form.classList.remove("over");
  add(event.dataTransfer.files);
});

addEventListener("beforeunload", (event) => {
  if (sending) event.preventDefault();
});
