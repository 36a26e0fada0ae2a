// A Map that lasts as long as the tab, so that paging or comparing does not lose what a person has ticked.

export class Remembered extends Map {
  #key;

  constructor(...key) {
    super();
    this.#key = JSON.stringify(key);
  }

  /** Load now, and again when going back shows this page as it was left: another may have saved since. */
  follow(show) {
    const load = () => {
      this.clear();
      for (const entry of JSON.parse(sessionStorage.getItem(this.#key)) ?? []) this.set(...entry);
      show();
    };
    addEventListener("pageshow", (event) => event.persisted && load());
    load();
  }

  save() {
    if (this.size) sessionStorage.setItem(this.#key, JSON.stringify([...this]));
    else sessionStorage.removeItem(this.#key);
  }
}
