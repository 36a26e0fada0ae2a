// Marking hits right or wrong. Marks wait, over any number of pages, for "Search again".

import { Remembered } from "./remembered.js";

export function offerMarks(query, search) {
  const bar = document.querySelector("#marks");
  const buttons = document.querySelectorAll("[data-mark]");
  const imageOf = (button) => Number(button.closest(".hit").dataset.image);
  const applied = new Map(Object.entries(query.feedback ?? {}).flatMap(([mark, images]) => images.map((image) => [image, mark])));
  // What differs from the marks that this search ran with. null takes one of them back.
  const waiting = new Remembered("marks", query.references, query.preset, query.feedback);
  const marks = () => new Map([...applied, ...waiting]);
  const marked = (mark) => [...marks()].filter(([, given]) => given === mark).map(([image]) => image);

  function show() {
    const now = marks();
    for (const button of buttons) button.setAttribute("aria-pressed", now.get(imageOf(button)) === button.dataset.mark);
    bar.hidden = !waiting.size;
    bar.querySelector("p").textContent = `${marked("right").length} right, ${marked("wrong").length} wrong`;
    waiting.save();
  }

  for (const button of buttons) {
    button.addEventListener("click", () => {
      const image = imageOf(button);
      const mark = marks().get(image) === button.dataset.mark ? null : button.dataset.mark;
      if (mark === (applied.get(image) ?? null)) waiting.delete(image);
      else waiting.set(image, mark);
      show();
    });
  }
  bar.querySelector("[name=undo]").addEventListener("click", () => {
    waiting.clear();
    show();
  });
  bar.querySelector("[name=again]").addEventListener("click", (event) => {
    const feedback = { right: marked("right"), wrong: marked("wrong") };
    // Otherwise they would come back as waiting once the marks are cleared.
    waiting.clear();
    waiting.save();
    search({ ...query, feedback }, event.currentTarget);
  });
  waiting.follow(show);
}
