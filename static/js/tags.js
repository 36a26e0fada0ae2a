// Adds and removes one photo's tags without leaving the page, where a selection may be under way.

import { clone } from "./templates.js";

const section = document.querySelector("#tagging");
const field = section.querySelector(".add-tag [name=tag]");

function chip(name) {
  const item = clone("#tagging template");
  const [link, button] = item.children;
  link.textContent = button.value = name;
  link.href = `${section.dataset.browseUrl}?${new URLSearchParams({ tag: name })}`;
  button.setAttribute("aria-label", button.getAttribute("aria-label") + name);
  return item;
}

async function send(form, submitter) {
  try {
    const body = new FormData(form, submitter);
    const response = await fetch(form.action, { method: "POST", body, headers: { Accept: "application/json" } });
    return await response.json();
  } catch {
    return { error: "No answer from the server. It has stopped, or you are signed out." };
  }
}

section.addEventListener("submit", async (event) => {
  event.preventDefault();
  const typed = field.value;
  const { tags, error } = await send(event.target, event.submitter);
  section.querySelector(".errorlist").textContent = error ?? "";
  if (error) return;
  const list = section.querySelector("ul");
  const place = [...list.children].findIndex((item) => item.contains(document.activeElement));
  list.replaceChildren(...tags[section.dataset.image].map(chip));
  if (place >= 0) ((list.children[place] ?? list.lastElementChild)?.lastElementChild ?? field).focus();
  // The next tag may already be half typed.
  if (event.target === field.form && field.value.startsWith(typed)) field.value = field.value.slice(typed.length);
});
