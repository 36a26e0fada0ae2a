// Which part of the photo its frame shows. It says "change" after each zoom, pan or resize.

import { clamp } from "./geometry.js";

export const MOST_ZOOM = 8;

export class Viewport extends EventTarget {
  zoom = 1;
  #centre = [0.5, 0.5]; // The point of the photo that is in the middle of the frame.
  #room = [1, 1];

  constructor(frame) {
    super();
    this.frame = frame;
    new ResizeObserver(([{ contentRect }]) => {
      this.#room = [contentRect.width, contentRect.height];
      this.#settle();
    }).observe(frame);
  }

  /** The whole photo's width and height on the screen. */
  get size() {
    const photo = this.frame.querySelector("img");
    const ratio = photo.getAttribute("width") / photo.getAttribute("height");
    const width = this.zoom * Math.min(this.#room[0], this.#room[1] * ratio);
    return [width, width / ratio];
  }

  /** For each axis, the fractions of the photo at which the visible part starts and ends. */
  get visible() {
    return this.#centre.map((centre, axis) => [centre - this.#reach(axis), centre + this.#reach(axis)]);
  }

  /** Where a pointer event is, as fractions of the photo. */
  locate(event) {
    return this.#offset(event).map((pixels, axis) => clamp(this.#centre[axis] + pixels / this.size[axis], 0, 1));
  }

  /** The point under `event`, or else the middle, stays where it is. */
  zoomBy(factor, event) {
    const [offset, before] = [event ? this.#offset(event) : [0, 0], this.size];
    this.zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    this.#centre = this.#centre.map((centre, axis) => centre + offset[axis] * (1 / before[axis] - 1 / this.size[axis]));
    this.#settle();
  }

  panBy(...pixels) {
    this.#centre = this.#centre.map((centre, axis) => centre - pixels[axis] / this.size[axis]);
    this.#settle();
  }

  #offset({ clientX, clientY }) {
    const { left, top, width, height } = this.frame.getBoundingClientRect();
    return [clientX - left - width / 2, clientY - top - height / 2];
  }

  #reach(axis) {
    return Math.min(this.#room[axis] / this.size[axis], 1) / 2;
  }

  #settle() {
    this.#centre = this.#centre.map((centre, axis) => clamp(centre, this.#reach(axis), 1 - this.#reach(axis)));
    const translate = this.#centre.map((centre, axis) => `${(0.5 - centre) * this.size[axis]}px`).join(" ");
    for (const photo of this.frame.querySelectorAll("img")) Object.assign(photo.style, { translate, scale: this.zoom });
    this.dispatchEvent(new Event("change"));
  }
}
