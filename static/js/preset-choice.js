// The choice of preset: "things like this" or "this very thing", and a menu of the others.

import { hasLimits, hasRole } from "./parts.js";

const OF_JIGSAW = ["candidates", "radius"];
const OF_REGIONS = ["matcher", "grouping", "method", "hints", "feedback"]; // As in search/jigsaw.py.

/** The Query's settings under another preset, which brings its own features and refuses some keys. */
export function settingsUnder(settings, preset, { jigsaw }) {
  if (preset === settings.preset) return settings;
  const dropped = ["features", "combine_features", ...(jigsaw ? OF_REGIONS : OF_JIGSAW)];
  return { ...Object.fromEntries(Object.entries(settings).filter(([key]) => !dropped.includes(key))), preset };
}

/** Gives a function that shows the chosen preset, and disables those that cannot do what the tray asks. */
export function usePresetChoice(section, presets, selection, choose) {
  const radios = [...section.querySelectorAll("input")];
  const menu = section.querySelector("select");
  const options = [...(menu?.options ?? [])].filter(({ value }) => value);
  section.addEventListener("change", ({ target }) => choose(target.value));

  return (chosen) => {
    const needs = Object.entries({
      roles: selection.allParts.some(hasRole),
      limits: selection.allParts.some(hasLimits),
      relations: selection.references.some(({ relations, keep_layout }) => relations.length || keep_layout),
    });
    for (const control of [...radios, ...options]) {
      control.disabled = control.value !== chosen && needs.some(([ability, needed]) => needed && !presets[control.value][ability]);
    }
    for (const radio of radios) radio.checked = radio.value === chosen;
    if (menu) menu.value = options.some(({ value }) => value === chosen) ? chosen : "";
    section.querySelector("#about-preset").textContent = presets[chosen].description;
  };
}
