// Numbers and names as people read them.

export function duration(ms) {
  if (ms === undefined) return "–";
  if (ms >= 999.5) return `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 1)} s`;
  return `${ms.toFixed(ms < 10 ? 1 : 0)} ms`;
}

export function size(bytes = 0) {
  const mebibytes = Number(bytes) / 2 ** 20;
  return mebibytes < 1024 ? `${mebibytes.toFixed(0)} MiB` : `${(mebibytes / 1024).toFixed(1)} GiB`;
}

export function position(ms) {
  const seconds = Math.floor(ms / 1000);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

/** `WORKER_STATE_CRASH_LOOP` becomes "Crash loop". */
export function enumName(value = "") {
  const words = value.replace(/^(TASK|[A-Z]+_STATE)_/, "").replaceAll("_", " ");
  return words.slice(0, 1) + words.slice(1).toLowerCase();
}

const languageNames = new Intl.DisplayNames("en", { type: "language" });

export function languageName(code) {
  try {
    return languageNames.of(code.replaceAll("_", "-"));
  } catch {
    return code; // an engine may name a language as it likes
  }
}
