// A Map that lasts as long as the tab, so that paging or comparing does not lose what a person has ticked.

export class Remembered extends Map {
  #key;

  constructor(...key) {
    const name = JSON.stringify(key);
    super(JSON.parse(sessionStorage.getItem(name)));
    this.#key = name;
  }

  save() {
    if (this.size) sessionStorage.setItem(this.#key, JSON.stringify([...this]));
    else sessionStorage.removeItem(this.#key);
  }
}
