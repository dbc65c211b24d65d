// The utterances heard so far, each as final text or as a guess with its stable start.

import { el } from "./dom.js";
import { position } from "./format.js";

const COLOURS = 4;

export class Transcript {
  #place;
  #open = new Map();
  #speakers = [];
  finals = [];

  constructor(place, namesChannels) {
    this.#place = place;
    this.namesChannels = namesChannels;
    place.replaceChildren();
  }

  show(transcript) {
    const { utterance, text, stableText, isFinal } = transcript;
    const place = this.#place;
    const following = place.scrollHeight - place.scrollTop - place.clientHeight < 40;
    this.#open.get(utterance)?.remove();
    this.#open.delete(utterance);
    if (!isFinal) {
      const parts = { stable: stableText, interim: text.slice(stableText.length) };
      this.#open.set(utterance, this.#add(transcript, parts));
    } else if (text) {
      this.finals.push(transcript);
      for (const passage of passages(transcript)) this.#add(passage, { final: passage.text });
    }
    if (following) place.scrollTop = place.scrollHeight;
  }

  /** A line, among the others by its start, since channels' results come in no fixed order. */
  #add({ startMs, speaker, channel, isFinal }, parts) {
    const spans = Object.entries(parts).map(
      ([kind, words]) => Boolean(words) && el("span", { class: kind }, words),
    );
    const name = speaker || (this.namesChannels && `Channel ${channel}`);
    // A screen reader is told of an utterance once, when it is final.
    const line = el(
      "div",
      { class: "utterance", "aria-hidden": !isFinal, "data-start": startMs },
      el("time", {}, position(startMs)),
      el("p", { dir: "auto" }, name && [this.#name(name), " "], spans),
    );
    let before = this.#place.lastElementChild;
    while (Number(before?.dataset.start) > startMs) before = before.previousElementSibling;
    if (before) before.after(line);
    else this.#place.prepend(line);
    return line;
  }

  #name(name) {
    if (!this.#speakers.includes(name)) this.#speakers.push(name);
    const colour = this.#speakers.indexOf(name) % COLOURS;
    return el("bdi", { class: "speaker", "data-colour": colour }, name);
  }
}

/** A final, cut where its speaker changes. */
function passages(final) {
  if (final.speaker || !final.words.some((word) => word.speaker)) return [final];
  const starts = [];
  let at = 0;
  for (const { text, speaker, startMs } of final.words) {
    const found = final.text.indexOf(text.trim(), at);
    if (speaker !== starts.at(-1)?.speaker) starts.push({ speaker, startMs, at });
    if (found >= 0) at = found + text.trim().length;
  }
  return starts.map(({ speaker, startMs, at }, index) => {
    return { ...final, speaker, startMs, text: final.text.slice(at, starts[index + 1]?.at).trim() };
  });
}
