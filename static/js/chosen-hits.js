// Selecting hits, over any number of pages, to tag or export them.

import { Remembered } from "./remembered.js";

export function offerSelection(query) {
  const bar = document.querySelector("#selection");
  const exporting = document.querySelector("#export");
  const howMany = document.querySelector("#how-many");
  const boxes = [...document.querySelectorAll(".pick input")];
  const imageOf = (box) => Number(box.closest(".hit").dataset.image);
  const chosen = new Remembered("selection", query);

  function show() {
    for (const box of boxes) box.checked = chosen.has(imageOf(box));
    bar.hidden = !chosen.size;
    bar.querySelector("p").textContent = `${chosen.size.toLocaleString("en")} selected`;
    exporting.querySelector("[value=selection]").disabled = !chosen.size;
    exporting.elements.scope.value = chosen.size ? "selection" : "best";
    chosen.save();
  }

  function choose(some, wanted) {
    for (const image of some.map(imageOf)) {
      if (wanted) chosen.set(image, true);
      else chosen.delete(image);
    }
    show();
  }

  for (const box of boxes) box.addEventListener("change", () => choose([box], box.checked));
  document.querySelector("#select-page").addEventListener("click", () => choose(boxes, !boxes.every((box) => box.checked)));
  bar.elements.none.addEventListener("click", () => {
    chosen.clear();
    show();
  });

  // One field for all, because Django refuses a form's 1,001st.
  const addChosen = (data) => data.set("images", [...chosen.keys()].join(","));
  bar.addEventListener("formdata", ({ formData }) => addChosen(formData));
  exporting.addEventListener("formdata", ({ formData }) => {
    if (formData.get("scope") === "selection") addChosen(formData);
    else formData.set("q", JSON.stringify({ ...JSON.parse(formData.get("q")), k: howMany.valueAsNumber }));
  });
  exporting.addEventListener("submit", () => exporting.hidePopover());
  howMany.addEventListener("input", () => (exporting.elements.scope.value = "best"));
  chosen.follow(show);
}
