// Failures and other news, each with its cause and what to do next.

import { el } from "./dom.js";

/** `reason` is one of the server's, or one of those below that only a browser meets. */
export class Failure extends Error {
  constructor(reason, message = "") {
    super(message);
    this.reason = reason;
  }
}

const KNOWN = {
  LOST: {
    title: "The connection to the server was lost",
    text: "What had arrived is kept below.",
    retry: true,
  },
  OVERLOADED: {
    title: "The server is busy",
    text: "It refused this call so that it could serve the others in time. Try again in a moment.",
    tone: "warn",
    retry: true,
  },
  MODEL_NOT_READY: { title: "The model is not ready", tone: "warn", retry: true },
  DRAINING: { title: "The server is shutting down", tone: "warn", retry: true },
  WORKER_LOST: { title: "The model's worker died", retry: true },
  UNAUTHENTICATED: {
    title: "The token was not accepted",
    text: "Enter another above.",
    retry: true,
  },
  INVALID_AUDIO: { title: "That recording can't be read" },
  MICROPHONE_REFUSED: {
    title: "The microphone was refused",
    text: "Allow it for this site in the browser's address bar, or choose a file instead.",
    tone: "warn",
    retry: true,
  },
  MICROPHONE_MISSING: { title: "The microphone can't be used", tone: "warn", retry: true },
};

/** With no news, it clears the place. */
export function notify(place, news) {
  if (!news) return place.replaceChildren();
  const { title, text, tone = "", retry } = news;
  const notice = el(
    "div",
    { class: "notice", "data-tone": tone },
    el("div", {}, el("strong", {}, title), el("p", {}, text)),
    retry && el("button", { onclick: () => retry() }, "Try again"),
  );
  if (place.textContent !== notice.textContent) place.replaceChildren(notice);
}

export function notifyFailure(place, failure, retry) {
  if (!(failure instanceof Failure)) console.error(failure);
  const known = KNOWN[failure.reason] ?? {};
  notify(place, {
    title: known.title ?? "The call failed",
    text: known.text ?? failure.message,
    tone: known.tone ?? "bad",
    retry: known.retry && retry,
  });
}
