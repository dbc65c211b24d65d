// The code that repeats a call, by language. It names the token's variable, and never holds a token.

import { address, server } from "./server.js";
import { streamAddress } from "./stream.js";

const literal = JSON.stringify; // which Python reads too, for strings and numbers
const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const lines = (...parts) =>
  parts
    .flat()
    .filter((part) => typeof part === "string")
    .join("\n");

export function synthesisCode(config, text) {
  const { model, voice, speed } = config;
  const body = { model, voice: voice ?? "alloy", speed, input: text, response_format: "wav" };
  return {
    curl: curl("speech", [
      "-H 'Content-Type: application/json'",
      `-d ${shellWord(JSON.stringify(body, null, 2).replaceAll("\n", "\n  "))}`,
      "-o speech.wav",
    ]),
    Python: python("SynthesisConfig", config, [
      `text = ${literal(text)}`,
      "for event in client.stream_synthesize(text, config):",
      "    print(event)  # the audio is in each SynthesisAudio",
    ]),
    JavaScript: javascript("synthesize", config, [
      `socket.send(JSON.stringify({ text: { text: ${literal(text)} } }));`,
    ]),
  };
}

/** Whatever the call heard, the code sends a file. */
export function recognitionCode({ format, ...config }, fileName = "recording.wav") {
  const audio = `audio = open(${literal(fileName)}, "rb").read()`;
  const streamed = ["for event in client.stream_recognize(audio, config):", "    print(event)"];
  const labelled = config.speakers || config.separateChannels;
  const whole = `print(client.recognize(audio, config).${labelled ? "transcripts" : "text"})`;
  return {
    curl: curl("transcriptions", [
      `-F ${shellWord(`file=@${literal(fileName)}`)}`,
      `-F model=${config.model}`,
      ...formFields(config),
    ]),
    Python: python(
      "RecognitionConfig",
      config,
      [audio].concat(config.interimResults ? streamed : whole),
    ),
    JavaScript: javascript("recognize", config, [
      '// `recording` is a File, as from an <input type="file">.',
      "for (let at = 0; at < recording.size; at += 2 ** 20) {",
      "  socket.send(recording.slice(at, at + 2 ** 20));",
      "}",
    ]),
  };
}

function formFields({ language, separateChannels, writtenForm, maskNumbers, speakers }) {
  const known = speakers?.known ?? [];
  const fields = [
    ["language", language],
    ["separate_channels", separateChannels],
    ["written_form", writtenForm],
    ["mask_numbers", maskNumbers],
    // Plain JSON would have no place for a speaker or a channel.
    ["response_format", speakers ? "diarized_json" : separateChannels && "verbose_json"],
    ["speaker_count", speakers?.count],
    ...(speakers?.channelNames ?? []).map((name) => ["channel_names[]", name]),
    ...known.map(({ name }) => ["known_speaker_names[]", name]),
  ].filter(([, value]) => value);
  // A recording is too long for an argument, so curl reads it from a command.
  const references = known.map(({ audio }) => {
    const url = `printf 'data:audio/wav;base64,'; base64 < ${shellWord(audio.name)}`;
    return `-F 'known_speaker_references[]=<'<(${url})`;
  });
  return [
    ...fields.map(([name, value]) => `--form-string ${shellWord(`${name}=${value}`)}`),
    ...references,
  ];
}

function curl(route, options) {
  const token = server.token ? ['-H "Authorization: Bearer $ANTIPHON_TOKEN"'] : [];
  const url = address(`v1/audio/${route}`).href;
  return [`curl --fail ${shellWord(url)}`, ...token, ...options].join(" \\\n  ");
}

const snakeCase = (name) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

function pythonValue(value) {
  if (value instanceof File) return `open(${literal(value.name)}, "rb").read()`;
  if (Array.isArray(value)) return `[${value.map(pythonValue).join(", ")}]`;
  if (typeof value !== "object") return value === true ? "True" : literal(value);
  const items = Object.entries(value).map(([key, v]) => `"${snakeCase(key)}": ${pythonValue(v)}`);
  return `{${items.join(", ")}}`;
}

function python(kind, config, body) {
  const fields = Object.entries(config).map(
    ([name, value]) => `    ${snakeCase(name)}=${pythonValue(value)},`,
  );
  const credentials = [];
  if (server.token) credentials.push('token=os.environ["ANTIPHON_TOKEN"]');
  if (location.protocol === "https:") credentials.push("tls=True");
  const secured = credentials.length > 0;
  const client = [literal(`${location.hostname}:50051`)];
  if (secured) client.push(`Credentials(${credentials.join(", ")})`);
  return lines(
    Boolean(server.token) && "import os",
    `from antiphon_client import Client, ${secured ? "Credentials, " : ""}${kind}`,
    "",
    `config = ${kind}(`,
    fields,
    ")",
    "# 50051 is gRPC's port, unless the server has another.",
    `with Client(${client.join(", ")}) as client:`,
    body.map((line) => `    ${line}`),
  );
}

function javascript(kind, config, input) {
  const token = Boolean(server.token);
  const named = (_, value) => (value instanceof File ? `${value.name}, in base64` : value);
  const protocols = token ? ', ["antiphon.v1", `antiphon.bearer.${encoded}`]' : "";
  return lines(
    "// For a page of this server, or of one in http.origins.",
    token &&
      'const encoded = btoa(token).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");',
    `const config = ${JSON.stringify(config, named, 2)};`,
    `const socket = new WebSocket(${literal(streamAddress(kind))}${protocols});`,
    "socket.onmessage = ({ data }) => console.log(data);",
    "socket.onopen = () => {",
    [
      "socket.send(JSON.stringify({ config }));",
      ...input,
      "socket.send(JSON.stringify({ end: {} }));",
    ].map((line) => `  ${line}`),
    "};",
  );
}
