// The utterances heard so far, each as final text or as a guess with its stable start.

import { el } from "./dom.js";
import { position } from "./format.js";

export class Transcript {
  #place;
  #open = new Map();
  finals = [];

  constructor(place) {
    this.#place = place;
    place.replaceChildren();
  }

  show(transcript) {
    const { utterance, text, stableText, startMs, isFinal } = transcript;
    const place = this.#place;
    const following = place.scrollHeight - place.scrollTop - place.clientHeight < 40;
    const parts = isFinal
      ? [["final", text]]
      : [
          ["stable", stableText],
          ["interim", text.slice(stableText.length)],
        ];
    const spans = parts.map(
      ([kind, words]) => Boolean(words) && el("span", { class: kind }, words),
    );
    // A screen reader is told of an utterance once, when it is final.
    const line = el(
      "div",
      { class: "utterance", "aria-hidden": !isFinal },
      el("time", {}, position(startMs)),
      el("p", { dir: "auto" }, spans),
    );
    if (this.#open.has(utterance)) this.#open.get(utterance).replaceWith(line);
    else place.append(line);
    this.#open.set(utterance, line);
    if (isFinal) {
      this.#open.delete(utterance);
      if (text) this.finals.push(transcript);
      else line.remove();
    }
    if (following) place.scrollTop = place.scrollHeight;
  }
}
