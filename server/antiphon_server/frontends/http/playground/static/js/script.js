// The text that is being spoken, with the word of the moment lit.

import { el } from "./dom.js";

export class Script {
  #place;
  #hasWords;
  /** The part of the text that has no time yet. */
  #rest;
  /** What is still to be lit, in order: each element with the sample that it starts at. */
  #ahead = [];
  #lit;

  /** On a model without word times, whole segments are lit instead. */
  constructor(place, text, hasWords) {
    this.#place = place;
    this.#hasWords = hasWords;
    place.replaceChildren((this.#rest = new Text(text)));
    place.scrollTop = 0;
  }

  segmentStart({ text, sampleOffset }) {
    if (!this.#hasWords) this.#take(text, sampleOffset);
  }

  words({ words }) {
    for (const { text, sampleOffset } of words) this.#take(text, sampleOffset);
  }

  /** Light what is heard at this sample. */
  follow(sample) {
    while (this.#ahead[0]?.from < sample) {
      this.rest();
      this.#lit = this.#ahead.shift().element;
      this.#lit.className = "said lit";
      this.#place.scrollTop = this.#lit.offsetTop - this.#place.clientHeight / 2;
    }
  }

  rest() {
    this.#lit?.classList.remove("lit");
  }

  #take(text, sampleOffset) {
    const word = text.trim();
    const at = word ? this.#rest.data.indexOf(word) : -1;
    if (at < 0) return;
    const element = el("span", {}, word);
    this.#rest.before(this.#rest.data.slice(0, at), element);
    this.#rest.deleteData(0, at + word.length);
    this.#ahead.push({ element, from: Number(sampleOffset) });
  }
}
