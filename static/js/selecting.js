// The browse page: selecting photos, to tag or remove them.

const grid = document.querySelector("#grid");
const toggle = document.querySelector("#select");
const bar = document.querySelector("#selected");
const boxes = () => [...grid.querySelectorAll(".choose input")];
let anchor = null;

function show() {
  const chosen = boxes().filter((box) => box.checked);
  bar.elements.images.value = chosen.map((box) => box.closest("li").dataset.image).join(",");
  bar.querySelector("p").textContent = `${chosen.length} selected`;
  for (const button of bar.querySelectorAll(".button")) button.disabled = !chosen.length;
}

/** Also for the tiles that arrive while an import runs. */
function dress() {
  toggle.hidden = !grid.children.length;
  for (const tile of grid.children) {
    const link = tile.querySelector("a");
    link.inert = !bar.hidden;
    if (bar.hidden) tile.querySelector(".choose")?.remove();
    else if (!tile.querySelector(".choose")) {
      tile.append(bar.querySelector("template").content.cloneNode(true));
      tile.querySelector("input").ariaLabel = `Select ${link.querySelector("img").alt}`;
    }
  }
  show();
}

function setSelecting(on) {
  bar.hidden = !on;
  toggle.ariaPressed = on;
  dress();
}

toggle.addEventListener("click", () => setSelecting(bar.hidden));
addEventListener("keydown", ({ key }) => key === "Escape" && setSelecting(false));
new MutationObserver(dress).observe(grid, { childList: true });
dress();

grid.addEventListener("click", (event) => {
  const box = event.target.closest(".choose")?.control;
  if (!box) return;
  const all = boxes();
  if (event.shiftKey && all.includes(anchor)) {
    if (event.target !== box) event.preventDefault(); // The label would tick its box once more.
    const [first, last] = [all.indexOf(anchor), all.indexOf(box)].sort((a, b) => a - b);
    for (const between of all.slice(first, last + 1)) between.checked = anchor.checked;
  }
  anchor = box;
  show();
});

bar.elements.all.addEventListener("click", () => {
  const wanted = !boxes().every((box) => box.checked);
  for (const box of boxes()) box.checked = wanted;
  show();
});
