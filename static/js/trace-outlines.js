// Turn the runs that the server sends for each outlined region into a smooth path.

import { labelsOf, RegionMap } from "./region-map.js";

export function traceOutlines() {
  for (const path of document.querySelectorAll(".overlay path[data-runs]")) {
    const { width, height } = path.ownerSVGElement.viewBox.baseVal;
    const labels = labelsOf({ width, height, runs: path.dataset.runs });
    path.setAttribute("d", new RegionMap(width, height, labels).outline([1]));
  }
}
