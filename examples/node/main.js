// Speaks a sentence into hello.wav, then transcribes that file. Both calls stream.
import { createReadStream, createWriteStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";

import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const definitions = loadSync(["antiphon/v1/synthesis.proto", "antiphon/v1/recognition.proto"], {
  includeDirs: [join(import.meta.dirname, "../../protos")],
});
const { SynthesisService, RecognitionService } =
  grpc.loadPackageDefinition(definitions).antiphon.v1;

const server = process.env.ANTIPHON_SERVER ?? "127.0.0.1:50051";
const credentials = grpc.credentials.createInsecure();

async function speak(text, path) {
  const call = new SynthesisService(server, credentials).streamSynthesize();
  call.write({ config: { format: { encoding: "AUDIO_ENCODING_WAV" } } });
  // Any fragments will do, such as a language model's tokens. These are words.
  for (const word of text.split(/(?<= )/)) call.write({ text: { text: word } });
  call.end();

  async function* audio() {
    for await (const event of call) if (event.audio) yield event.audio.data;
  }
  await pipeline(audio, createWriteStream(path));
}

async function transcribe(path) {
  const call = new RecognitionService(server, credentials).streamRecognize();

  async function* requests() {
    yield { config: { interimResults: true } }; // the format is read from the file's header
    for await (const data of createReadStream(path, { highWaterMark: 8192 })) {
      yield { audio: { data } };
    }
  }
  async function print(events) {
    for await (const { transcript } of events) {
      if (!transcript?.text) continue;
      if (transcript.isFinal) console.log(transcript.text);
      else console.error(`... ${transcript.text}`);
    }
  }
  await pipeline(requests, call, print);
}

try {
  await speak(process.argv[2] ?? "Hello from Node.", "hello.wav");
  await transcribe("hello.wav");
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
