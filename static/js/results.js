// The results page: trace each matched region over its photo.

import { RegionMap } from "./region-map.js";

for (const path of document.querySelectorAll(".overlay path[data-runs]")) {
  const { width, height } = path.ownerSVGElement.viewBox.baseVal;
  path.setAttribute("d", new RegionMap(width, height, path.dataset.runs).outline([1]));
}
