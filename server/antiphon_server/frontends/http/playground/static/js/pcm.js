// 16-bit mono samples: from floats, and into a WAV file.

export function toPcm(floats) {
  return Int16Array.from(floats, (value) =>
    Math.max(-32768, Math.min(32767, Math.round(value * 32768))),
  );
}

export function wav(chunks, rateHz) {
  const bytes = chunks.reduce((sum, chunk) => sum + chunk.byteLength, 0);
  const [u32, u16] = [Uint32Array, Uint16Array].map(
    (kind) =>
      (...values) =>
        kind.from(values),
  );
  const format = [u16(1, 1), u32(rateHz, 2 * rateHz), u16(2, 16)];
  const header = ["RIFF", u32(36 + bytes), "WAVEfmt ", u32(16), ...format, "data", u32(bytes)];
  return new Blob([...header, ...chunks], { type: "audio/wav" });
}
