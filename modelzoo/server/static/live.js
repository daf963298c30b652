import { fail } from "./common.js";

const find = (selector) => document.querySelector(selector);
const form = find("#source"), now = find("#now"), button = form.querySelector("button");
const { model, port } = form.elements;
const bars = [...document.querySelectorAll("#bars i")];
const words = (name) => name[0].toUpperCase() + name.slice(1).toLowerCase().replaceAll("_", " ");
let releases = null; // while it runs: what stops the socket and the microphone

function say(title, text, verdict = "") {
  now.className = `card verdict ${verdict}`;
  now.querySelector("h2").textContent = title;
  now.querySelector("p").textContent = text;
}

function draw(readings, threshold) {
  const last = readings.at(-1), sound = last.verdict !== "SENSOR_FAULT";
  const named = sound && last.confidence !== null && last.verdict !== "UNKNOWN_ANOMALY";
  const fault = last.verdict === "ANOMALY" && last.label.toUpperCase() !== "ANOMALY" ? `: ${last.label}` : "";
  const title = last.verdict === "CLASSIFIED" ? last.label : words(last.verdict) + fault;
  say(title, `After ${last.row.toLocaleString()} samples${last.channel ? `, on ${last.channel}` : ""}`, last.verdict);
  find("#status").textContent = last.status === "ok" ? "No alarm" : words(last.status);
  find("#confidence").textContent = named ? `${(100 * last.confidence).toFixed(1)}%` : "–";
  find("#score").textContent = threshold && sound ? Number(last.score.toPrecision(3)) : "–";
  find("#severity").textContent = last.severity ? words(last.severity) : "–";

  const top = threshold ? 1.1 * Math.max(threshold, ...readings.map((each) => each.score)) : 1;
  find("#axis").textContent = threshold ? "Anomaly score, with the threshold dashed" : "Confidence";
  find("#top").textContent = Number(top.toPrecision(3));
  Object.assign(find(".limit"), { hidden: !threshold }).style.bottom = `${(100 * threshold) / top}%`;
  bars.forEach((bar, place) => {
    const reading = readings[readings.length - bars.length + place];
    bar.className = reading?.verdict ?? "";
    bar.style.height = reading ? `${Math.max((100 * reading.score) / top, 1)}%` : 0;
  });
}

function setRunning(running) {
  releases?.forEach((release) => release());
  releases = running ? [] : null;
  button.textContent = running ? "Stop" : "Start";
  model.disabled = port.disabled = running;
  say(...(running ? ["Connecting", "The first window takes a moment."] : ["Not listening", "Choose a source, and start."]));
  now.querySelectorAll("dd").forEach((each) => (each.textContent = "–"));
}

async function openMicrophone(own) {
  if (!("hears" in model.selectedOptions[0].dataset)) throw new Error("This model was not trained on sound. Choose a board as the source.");
  if (!navigator.mediaDevices) throw new Error("Browsers offer the microphone only on localhost or over HTTPS.");
  // A model must hear what a board's microphone would, not speech that was cleaned up.
  const audio = { channelCount: 1, echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(`The microphone could not be opened: ${error.message}.`);
  });
  const context = new AudioContext();
  own.push(() => stream.getTracks().forEach((track) => track.stop()), () => context.close());
  await context.audioWorklet.addModule("/static/microphone.js");
  const node = new AudioWorkletNode(context, "microphone", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
  context.createMediaStreamSource(stream).connect(node);
  return node;
}

async function start() {
  fail();
  setRunning(true);
  button.disabled = true;
  const microphone = port.value ? null : await openMicrophone(releases);
  const query = new URLSearchParams({ model: model.value, port: port.value, rate: microphone?.context.sampleRate ?? 0 });
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/v1/live?${query}`);
  const readings = [], threshold = Number(model.selectedOptions[0].dataset.threshold);
  releases.push(() => Object.assign(socket, { onclose: null, onmessage: null }).close());
  socket.onclose = () => stop("The connection to the server was lost.");
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.error) return stop(message.error[0].toUpperCase() + message.error.slice(1));
    if (message.ready) return (microphone.port.onmessage = (event) => socket.send(event.data));
    if (readings.push(message) > bars.length) readings.shift();
    draw(readings, threshold);
  };
}

function stop(problem) {
  setRunning(false);
  fail(problem);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (releases) return stop();
  start().catch((error) => stop(error.message)).finally(() => (button.disabled = false));
});
