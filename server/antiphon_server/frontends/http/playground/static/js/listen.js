// The Listen view.

import { byId, download, setBadge, setOptions, setRunning } from "./dom.js";
import { languageName } from "./format.js";
import { Inspector } from "./inspector.js";
import { canCall, chooseModel, obstacle } from "./models.js";
import { notify, notifyFailure } from "./notices.js";
import { watch } from "./server.js";
import { recognitionCode } from "./snippets.js";
import { decoded, microphone, upload } from "./sources.js";
import { Stream } from "./stream.js";
import { writers } from "./subtitles.js";
import { Transcript } from "./transcript.js";
import { Waveform } from "./waveform.js";

const part = (name) => byId(`listen-${name}`);
const inspector = new Inspector(part("view"));
const waveform = new Waveform(part("wave"));
let model, blocked;
/** Stops the call that is under way, if there is one. */
let stop = null;

function refresh() {
  model = chooseModel(part("model"), "TASK_RECOGNITION");
  const languages = (model?.languages ?? []).map((code) => [code, languageName(code)]);
  languages.sort(([, one], [, other]) => one.localeCompare(other));
  if (model?.capabilities?.languageDetection) languages.unshift(["", "Detect it"]);
  setOptions(part("language"), languages, "–");
  const news = obstacle(model, "recognition");
  if (news || blocked) notify(part("notice"), news);
  blocked = news;
  setRunning(Boolean(stop), part("stop"), [part("start"), part("choose")], canCall(model));
}

/** Transcribe a file, or with none the microphone. */
async function listen(file, mustDecode = false) {
  if (stop || !canCall(model)) return;
  const aloud = part("aloud").checked;
  const config = { model: model.name };
  if (part("language").value) config.language = part("language").value;
  if (model.capabilities?.wordTimes) config.wordTimes = true;
  let abandoned = false;
  let unstreamable = false;
  stop = () => (abandoned = true);
  notify(part("notice"));
  setBadge(part("state"), file ? "Reading the file" : "Asking for the microphone", "busy");
  refresh();
  let source;
  try {
    if (!file) source = await microphone();
    else source = aloud || mustDecode ? await decoded(file, aloud) : upload(file);
    const finished =
      !abandoned && (await transcribe(source, { ...config, ...source.config }, file));
    setBadge(part("state"), ...(finished ? ["Finished", "good"] : ["Stopped"]));
  } catch (failure) {
    // Such as an M4A file with its index at the end, which is how phones save them.
    unstreamable = failure.reason === "UNSTREAMABLE_AUDIO";
    setBadge(part("state"), "Failed", "bad");
    notifyFailure(part("notice"), failure, () => listen(file, mustDecode));
  } finally {
    source?.stop();
    stop = null;
    refresh();
  }
  if (unstreamable) await listen(file, true);
}

/** Returns whether the call ran to its end. */
async function transcribe(source, config, file) {
  const live = Boolean(config.interimResults);
  const transcript = new Transcript(byId("transcript"));
  let ending = false;
  const stream = new Stream("recognize", config, {
    started: () => ending || setBadge(part("state"), live ? "Listening" : "Transcribing", "busy"),
    transcript(event) {
      transcript.show(event);
      offerDownloads(transcript, file);
    },
  });
  // Live audio ends, and its last words are waited for. Anything else, or a second Stop, cancels.
  stop = () => (live && !ending ? source.stop() : stream.cancel());
  setBadge(part("state"), "Waiting for the model", "busy");
  inspector.begin(recognitionCode(config, file?.name));
  offerDownloads(transcript, file);
  part("wave").hidden = !source.rateHz;
  waveform.reset(source.rateHz);

  async function feed() {
    await source.feed(stream, (pcm) => {
      stream.send(pcm);
      waveform.add(pcm);
    });
    ending = true;
    stream.end();
    if (live && !stream.over) setBadge(part("state"), "Finishing", "busy");
  }

  const [profile] = await Promise.all([inspector.finish(stream), feed()]).finally(() =>
    stream.cancel(),
  );
  if (profile && !transcript.finals.length) {
    const text = file
      ? "The recording seems to hold only silence or noise."
      : "Check that the microphone is not muted.";
    notify(part("notice"), { title: "No speech was heard", text });
  }
  return Boolean(profile);
}

function offerDownloads({ finals }, file) {
  const name = file?.name.replace(/\.[^.]*$/, "") || "transcript";
  for (const button of part("downloads").children) {
    const type = button.value === "vtt" ? "text/vtt" : "application/octet-stream";
    button.disabled = !finals.length;
    button.onclick = () => {
      download(`${name}.${button.value}`, new Blob(writers[button.value](finals), { type }));
    };
  }
}

part("model").onchange = refresh;
part("start").onclick = () => listen();
part("stop").onclick = () => stop?.();
part("choose").onclick = () => part("file").click();
part("file").onchange = ({ target }) => {
  if (target.files.length) listen(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
};
addEventListener("keydown", ({ key }) => key === "Escape" && stop?.());

// Anywhere on the page, since a file that missed would be opened in the page's place.
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    const { types, files } = event.dataTransfer;
    if (!types.includes("Files")) return;
    event.preventDefault();
    byId("drop").classList.toggle("over", kind === "dragover");
    if (kind !== "drop") return;
    location.hash = "listen";
    if (!stop && files.length === 1) return listen(files[0]);
    const text = "Drop one file, when nothing else is being transcribed.";
    notify(part("notice"), { title: "One recording at a time", text, tone: "warn" });
  });
}
watch(refresh);
