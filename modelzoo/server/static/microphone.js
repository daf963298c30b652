// Runs on the audio thread, and hands on the samples a few times a second.
const BLOCK = 4096;

registerProcessor("microphone", class extends AudioWorkletProcessor {
  samples = [];

  process([[channel = []]]) {
    this.samples.push(...channel);
    if (this.samples.length >= BLOCK) this.port.postMessage(Float32Array.from(this.samples.splice(0)));
    return true;
  }
});
