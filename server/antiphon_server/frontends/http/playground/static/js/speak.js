// The Speak view.

import { byId, download, setBadge, setOptions, setRunning } from "./dom.js";
import { Inspector } from "./inspector.js";
import { canCall, chooseModel, obstacle } from "./models.js";
import { notify, notifyFailure } from "./notices.js";
import { wav } from "./pcm.js";
import { Player } from "./player.js";
import { Script } from "./script.js";
import { watch } from "./server.js";
import { synthesisCode } from "./snippets.js";
import { Stream } from "./stream.js";
import { Waveform } from "./waveform.js";

const part = (name) => byId(`speak-${name}`);
const inspector = new Inspector(part("view"));
const waveform = new Waveform(part("wave"));
let model, blocked;
/** Stops the call that is under way, if there is one. */
let stop = null;

function refresh() {
  model = chooseModel(part("model"), "TASK_SYNTHESIS");
  setOptions(
    part("voice"),
    (model?.voices ?? []).map((voice) => [voice, voice]),
    "–",
  );
  const speed = part("speed");
  part("speed-field").hidden = !model?.capabilities?.speed;
  if (model?.capabilities?.speed) {
    speed.min = Math.max(0.5, model.limits.minSpeed);
    speed.max = Math.min(2, model.limits.maxSpeed);
  }
  part("speed-shown").value = `${speed.value}×`;
  const news = obstacle(model, "synthesis");
  if (news || blocked) notify(part("notice"), news);
  blocked = news;
  setRunning(Boolean(stop), part("stop"), [part("start")], canCall(model));
}

function chosenConfig() {
  const config = { model: model.name };
  const speed = part("speed").valueAsNumber;
  if (part("voice").value) config.voice = part("voice").value;
  if (model.capabilities?.speed && speed !== 1) config.speed = speed;
  if (model.capabilities?.wordTimes) config.wordTimes = true;
  return config;
}

async function speak() {
  if (stop || !canCall(model)) return;
  const text = part("text").value.toWellFormed();
  if (!text.trim()) {
    notify(part("notice"), { title: "There is nothing to say", text: "Type some text first." });
    return part("text").focus();
  }
  const config = chosenConfig();
  const rateHz = model.sampleRateHz;
  const player = new Player(rateHz);
  const script = new Script(byId("spoken"), text, config.wordTimes);
  const chunks = [];
  const faults = [];
  const stream = new Stream(
    "synthesize",
    { ...config, format: { sampleRateHz: rateHz } },
    {
      segmentStart: (event) => script.segmentStart(event),
      words: (event) => script.words(event),
      segmentEnd: ({ detail }) => detail && faults.push(detail),
      flushed: () => stream.end(),
      audio(data) {
        const pcm = new Int16Array(data);
        chunks.push(pcm);
        player.add(pcm);
        waveform.add(pcm);
        if (!player.stopped) setBadge(part("state"), "Speaking", "busy");
      },
    },
  );
  stream.send({ text: { text } });
  stream.send({ flush: {} });
  // The input stays open until all is spoken, so that Stop can clear it and still get a profile.
  stop = () => {
    if (player.stopped || !stream.started) stream.cancel();
    player.stop();
    stream.send({ clear: {} });
    stream.end();
  };

  function follow() {
    if (player.stopped) return;
    script.follow((waveform.played = player.played));
    requestAnimationFrame(follow);
  }

  function offerDownload() {
    part("download").disabled = !chunks.length;
    part("download").onclick = () => download("speech.wav", wav(chunks, rateHz));
  }

  notify(part("notice"));
  setBadge(part("state"), "Waiting for audio", "busy");
  inspector.begin(synthesisCode(config, text));
  waveform.reset(rateHz);
  offerDownload();
  refresh();
  follow();
  try {
    await inspector.finish(stream);
    offerDownload();
    notify(part("notice"), !player.stopped && shortfall(chunks, faults));
    await player.until();
    if (!player.stopped) script.follow((waveform.played = Infinity));
    setBadge(part("state"), ...(player.stopped ? ["Stopped"] : ["Finished", "good"]));
  } catch (failure) {
    offerDownload();
    setBadge(part("state"), "Failed", "bad");
    notifyFailure(part("notice"), failure, speak);
  } finally {
    player.stop();
    script.rest();
    stop = null;
    refresh();
  }
}

function shortfall(chunks, faults) {
  if (faults.length) {
    return { title: "Some of the text was not spoken", text: faults.join("; "), tone: "warn" };
  }
  return !chunks.length && { title: "Nothing was spoken", text: "The text has no words to read." };
}

part("form").onsubmit = (event) => {
  event.preventDefault();
  speak();
};
part("model").onchange = part("speed").oninput = refresh;
part("stop").onclick = () => stop?.();
addEventListener("keydown", (event) => {
  if (event.key === "Escape") stop?.();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !part("view").hidden) {
    event.preventDefault();
    speak();
  }
});
watch(refresh);
