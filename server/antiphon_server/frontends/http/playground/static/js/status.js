// The Status view. It follows the server for as long as it is shown.

import { badge, byId, el, figures } from "./dom.js";
import { duration, enumName, languageName, size } from "./format.js";
import { get, server, watch } from "./server.js";
import { waterfall } from "./waterfall.js";

const part = (name) => byId(`status-${name}`);
const TONES = {
  Ready: "good",
  Completed: "good",
  Failed: "bad",
  "Crash loop": "bad",
  Cancelled: "",
  Stopped: "",
};
let chosenId;
let asking = false;

export async function refreshStatus() {
  if (part("view").hidden || server.state !== "answering" || asking) return;
  asking = true;
  const [status, calls] = await Promise.allSettled([get("status"), get("requests")]);
  asking = false;
  show("models", modelTable(server.models));
  if (status.value) {
    show("figures", summary(status.value));
    show("workers", workerTable(status.value.workers));
  }
  if (calls.value?.requests?.length) show("calls", callTable(calls.value.requests));
  else if (calls.value) show("calls", el("p", { class: "dim" }, "There have been no calls yet."));
  else if (calls.reason.reason === "ADMIN_REQUIRED") {
    show("calls", el("p", { class: "dim" }, "Only an admin token may see other callers' calls."));
  }
}

/** Replace a part if it has changed, and keep the focus on the same call. */
function show(name, content) {
  const place = part(name);
  if (place.firstChild?.isEqualNode(content)) return;
  const focusedId = place.contains(document.activeElement) && document.activeElement.value;
  place.replaceChildren(content);
  const again = [...place.querySelectorAll("button")].find(({ value }) => value === focusedId);
  again?.focus({ preventScroll: true });
}

function summary({ workers, ledger, version }) {
  const sum = (field) => workers.reduce((total, worker) => total + worker[field], 0);
  const reserved = ledger.map(({ resource, reservedBytes, capacityBytes }) => [
    `${resource === "host_ram" ? "Memory" : resource} reserved`,
    [size(reservedBytes), " ", el("small", {}, `of ${size(capacityBytes)}`)],
  ]);
  return figures([
    ["Slots in use", `${sum("active")} of ${sum("capacity")}`],
    ["Calls waiting", sum("queued")],
    ...reserved,
    ["Version", version],
  ]);
}

function modelTable(models) {
  const some = (names, noun) =>
    names.length > 3 ? `${names.length} ${noun}` : names.join(", ") || "–";
  return table(models, {
    Model: ({ name }) => name,
    State: ({ ready }) => (ready ? badge("Ready", "good") : badge("Not ready", "warn")),
    Task: ({ task }) => enumName(task),
    Engine: ({ engine }) => engine,
    Voices: ({ voices }) => some(voices, "voices"),
    Languages: ({ languages }) => some(languages.map(languageName), "languages"),
  });
}

function workerTable(workers) {
  return table(workers, {
    Worker: ({ model, replica, retiring }) =>
      `${model} #${replica}${retiring ? " (retiring)" : ""}`,
    State: ({ state, lastError }) => [
      stateBadge(state),
      Boolean(lastError) && el("small", { class: "dim" }, lastError),
    ],
    "Slots in use": ({ active, capacity }) => [meter(active, capacity), `${active} of ${capacity}`],
    Waiting: ({ queued }) => queued,
    Memory: ({ rssBytes }) => size(rssBytes),
    Restarts: ({ restarts }) => restarts,
    "Runs on": ({ plan }) => (plan ? `${plan.device}, ${plan.precision}` : "–"),
  });
}

function callTable(calls) {
  return table(calls, {
    Call: ({ requestId: id }) => {
      const state = { value: id, title: id, "aria-current": id === chosenId };
      return el("button", { class: "quiet", ...state, onclick: () => showProfile(id) }, id);
    },
    State: ({ state }) => stateBadge(state),
    Model: ({ model }) => model,
    Time: ({ totalMs }) => duration(totalMs),
  });
}

async function showProfile(id) {
  chosenId = id;
  const content = await get(`requests/${encodeURIComponent(id)}`).then(
    ({ profile, errorReason }) => [
      Boolean(errorReason) && el("p", { class: "error" }, `It ended with ${errorReason}.`),
      waterfall(profile),
    ],
    ({ message }) => el("p", { class: "error" }, message || "The server did not answer."),
  );
  if (id !== chosenId) return;
  part("profile").replaceChildren(el("div", { class: "column" }, content));
  part("profile").scrollIntoView({ block: "nearest" });
  refreshStatus();
}

function table(items, columns) {
  const entries = Object.entries(columns);
  const head = el(
    "tr",
    {},
    entries.map(([name]) => el("th", { scope: "col" }, name)),
  );
  const rows = items.map((item) => {
    return el(
      "tr",
      {},
      entries.map(([name, cell]) => el("td", { "data-label": name }, cell(item))),
    );
  });
  return el("table", {}, el("thead", {}, head), el("tbody", {}, rows));
}

function stateBadge(state) {
  return badge(enumName(state), TONES[enumName(state)] ?? "busy");
}

function meter(used, capacity) {
  const fill = el("i");
  fill.style.width = `${(100 * used) / (capacity || 1)}%`;
  return el("span", { class: "meter", "data-tone": used < capacity ? "busy" : "warn" }, fill);
}

watch(refreshStatus);
