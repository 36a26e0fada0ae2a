// The results page: trace each matched region over its photo.

import { labelsOf, RegionMap } from "./region-map.js";

for (const path of document.querySelectorAll(".overlay path[data-runs]")) {
  const { width, height } = path.ownerSVGElement.viewBox.baseVal;
  const labels = labelsOf({ width, height, runs: path.dataset.runs });
  path.setAttribute("d", new RegionMap(width, height, labels).outline([1]));
}
