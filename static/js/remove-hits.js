// The results page: hits that are removed leave the selection, once the form has read it.

const bar = document.querySelector("#selection");

bar.addEventListener("submit", ({ submitter }) => {
  if (submitter?.id === "remove-hits") setTimeout(() => bar.elements.none.click());
});
