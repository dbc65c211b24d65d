// Runs on the audio thread, and passes the microphone's samples to the page in frames.

const FRAME_S = 0.04;

registerProcessor(
  "capture",
  class extends AudioWorkletProcessor {
    frame = [];

    process([[samples = []]]) {
      this.frame.push(...samples);
      if (this.frame.length >= FRAME_S * sampleRate) {
        this.port.postMessage(Float32Array.from(this.frame.splice(0)));
      }
      return true;
    }
  },
);
