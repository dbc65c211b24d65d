// The Listen view.

import { byId, download, setBadge, setOptions, setRunning } from "./dom.js";
import { languageName } from "./format.js";
import { Inspector } from "./inspector.js";
import { canCall, chooseModel, obstacle } from "./models.js";
import { notify, notifyFailure } from "./notices.js";
import { chosenOptions, offerOptions, withVoices } from "./options.js";
import { post, watch } from "./server.js";
import { recognitionCode } from "./snippets.js";
import { decoded, microphone, upload } from "./sources.js";
import { Stream } from "./stream.js";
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
  offerOptions(model, part("language").value);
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
  Object.assign(config, chosenOptions(Boolean(file)));
  let abandoned = false;
  let unstreamable = false;
  stop = () => (abandoned = true);
  notify(part("notice"));
  setBadge(part("state"), file ? "Reading the file" : "Asking for the microphone", "busy");
  refresh();
  let source;
  try {
    if (!file) source = await microphone();
    else if (aloud || mustDecode) source = await decoded(file, aloud, config.separateChannels);
    else source = upload(file);
    Object.assign(config, source.config);
    const sent = await withVoices(config);
    const finished = !abandoned && (await transcribe(source, sent, config, file));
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

/** Returns whether the call ran to its end. `chosen` is the config with its files still unread. */
async function transcribe(source, config, chosen, file) {
  const live = Boolean(config.interimResults);
  const transcript = new Transcript(byId("transcript"), Boolean(config.separateChannels));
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
  inspector.begin(recognitionCode(chosen, file?.name));
  offerDownloads(transcript, file);
  part("wave").hidden = !source.rateHz;
  waveform.reset(source.rateHz);

  async function feed() {
    await source.feed(stream, (pcm, mono = pcm) => {
      stream.send(pcm);
      waveform.add(mono);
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

function offerDownloads(transcript, file) {
  const name = file?.name.replace(/\.[^.]*$/, "") || "transcript";
  for (const button of part("downloads").children) {
    button.disabled = !transcript.finals.length;
    button.onclick = () => save(transcript, name, button.value);
  }
}

/** The server writes the file, so that it is the same as the command line's. */
async function save(transcript, name, format) {
  const lines = transcript.finals.map((final) => JSON.stringify(final)).join("\n");
  try {
    const path = `transcripts/${format}?name_channels=${transcript.namesChannels}`;
    const type = "application/octet-stream"; // or a browser may add .txt to the name
    download(`${name}.${format}`, new Blob([await post(path, lines)], { type }));
  } catch (failure) {
    notifyFailure(part("notice"), failure, () => save(transcript, name, format));
  }
}

for (const name of ["model", "language", "speakers", "separate", "written", "mask"]) {
  part(name).onchange = refresh;
}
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
