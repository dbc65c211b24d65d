// Final transcripts as files: SubRip, WebVTT and plain text.

// The limits that subtitling guides commonly set: two lines of 42 columns, for at most 7 s.
const COLUMNS = 42;
const LONGEST_MS = 7000;
// SubRip has no way to escape what players take for a cue's times, a tag or a style code.
const LOOK_ALIKES = { "-->": "→", "<": "＜", "{": "｛", "\\": "＼" };
const ENTITIES = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };

export const writers = {
  srt: (finals) =>
    finals.flatMap(cues).map((cue, index) => {
      const text = cue.text.replace(/-->|[<{\\]/g, (markup) => LOOK_ALIKES[markup]);
      return `${index + 1}\n${times(cue, ",")}\n${text}\n\n`;
    }),
  vtt: (finals) => [
    "WEBVTT\n\n",
    ...finals.flatMap(cues).map((cue) => {
      return `${times(cue, ".")}\n${cue.text.replace(/[&<>]/g, (mark) => ENTITIES[mark])}\n\n`;
    }),
  ],
  txt: (finals) => finals.map(({ text }) => `${text}\n`),
};

function cues(final) {
  const made = [];
  for (const { text, startMs, endMs } of words(final)) {
    const cue = made.at(-1);
    const line = cue?.lines.at(-1);
    const fitsLine = cue && (line + text.trimEnd()).length <= COLUMNS;
    const full = !fitsLine && cue?.lines.length === 2;
    if (!cue || full || endMs - cue.startMs > LONGEST_MS || /[.?!。？！]\s*$/.test(line)) {
      made.push({ lines: [text], startMs, endMs });
      continue;
    }
    cue.lines.push(fitsLine ? cue.lines.pop() + text : text);
    cue.endMs = endMs;
  }
  const tidy = (line) => line.replace(/\s+/g, " ").trim();
  return made.map((cue) => ({ ...cue, text: cue.lines.map(tidy).join("\n") }));
}

/** Each word with the space that follows it, where its script has spaces. */
function words({ text, words, startMs, endMs }) {
  let at = 0;
  if (words.length) {
    return words.map((word) => {
      const spelling = word.text.trim();
      const found = text.indexOf(spelling, at);
      if (found >= 0) at = found + spelling.length;
      const space = found < 0 || /\s/.test(text[at] ?? "") ? " " : "";
      return { text: spelling + space, startMs: word.startMs, endMs: word.endMs };
    });
  }
  // Without word times, each character gets an equal share of the utterance.
  const timeOf = (index) => startMs + ((endMs - startMs) * index) / text.length;
  return [...text.matchAll(/\S{1,20}\s*/gu)].map(({ 0: word, index }) => {
    return { text: word, startMs: timeOf(index), endMs: timeOf(index + word.length) };
  });
}

function times({ startMs, endMs }, separator) {
  const clock = (ms) => new Date(ms).toISOString().slice(11, 23).replace(".", separator);
  return `${clock(startMs)} --> ${clock(Math.max(endMs, startMs + 1))}`;
}
