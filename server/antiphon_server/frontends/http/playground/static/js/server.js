// What the page knows of the server: its models, whether it answers, and the token for it.

import { Failure } from "./notices.js";

const POLL_MS = 2000;
const PATIENCE_MS = 8000;

export const server = {
  /** "connecting", "answering", "locked" (it wants a token) or "lost" */
  state: "connecting",
  models: [],
  token: sessionStorage.getItem("token") ?? "",
};

const watchers = [];
let timer;
let latestLook = 0;

/** Call `watcher` now, and after each look at the server. */
export function watch(watcher) {
  watchers.push(watcher);
  watcher();
}

export function address(path) {
  return new URL(path, document.baseURI);
}

export function get(path) {
  return ask(path, { signal: AbortSignal.timeout(PATIENCE_MS) }, "json");
}

export function post(path, body) {
  return ask(path, { method: "POST", body }, "blob");
}

/** `kind` is the method that reads a good answer. */
async function ask(path, request, kind) {
  const headers = server.token ? { authorization: `Bearer ${server.token}` } : {};
  let response, body;
  try {
    response = await fetch(address(`antiphon/v1/${path}`), { ...request, headers });
    body = await response[response.ok ? kind : "json"]();
  } catch {
    throw new Failure("LOST");
  }
  if (!response.ok) throw new Failure(body.error?.reason, body.error?.message);
  return body;
}

export function setToken(token) {
  sessionStorage.setItem("token", (server.token = token));
  return look();
}

/** Ask the server for its models, and go on asking while the page is in view. */
export async function look() {
  const number = ++latestLook;
  clearTimeout(timer);
  const news = await get("models").then(
    ({ models }) => ({ state: "answering", models }),
    ({ reason }) => ({ state: reason === "UNAUTHENTICATED" ? "locked" : "lost" }),
  );
  if (number !== latestLook) return;
  Object.assign(server, news);
  if (server.state !== "locked" && !document.hidden) timer = setTimeout(look, POLL_MS);
  for (const watcher of watchers) watcher();
}

document.addEventListener("visibilitychange", () => document.hidden || look());
