// The keywords page: a large sheet takes a while, so the button says that it is at work.

const form = document.querySelector("#keywords");
const button = form.querySelector("button");

form.addEventListener("submit", () => (button.ariaBusy = true));
addEventListener("pageshow", () => (button.ariaBusy = false));
