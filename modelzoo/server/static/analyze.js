import { fail, request } from "./common.js";

const [form, drop, preview, finding] = ["#upload", "#drop", "#preview", "#finding"].map((id) => document.querySelector(id));
const { file, model } = form.elements;
const button = form.querySelector("button");
let pending = new AbortController();

/** Fills `place` with what `load` gives, unless a newer request has started by then. Returns whether it did. */
async function show(place, waiting, load) {
  pending.abort();
  const { signal } = (pending = new AbortController());
  fail();
  button.disabled = true;
  finding.replaceChildren();
  place.replaceChildren(Object.assign(document.createElement("p"), { className: "loading", textContent: waiting }));
  try {
    // The server has escaped it.
    place.innerHTML = await (await load({ method: "POST", body: new FormData(form), signal })).text();
    button.disabled = false;
    return true;
  } catch (error) {
    if (signal.aborted) return false;
    place.replaceChildren();
    button.disabled = place === preview;
    fail(error.message);
    return false;
  }
}

function check() {
  const [chosen] = file.files;
  if (!chosen) {
    pending.abort();
    preview.replaceChildren();
    button.disabled = true;
    return;
  }
  show(preview, `Reading ${chosen.name}`, async (options) => {
    const most = Number(file.dataset.mostBytes);
    if (chosen.size > most) throw new Error(`${chosen.name} is over ${most / 1e6} MB. Cut the recording shorter.`);
    return request("/analyze/preview", options);
  });
}

file.addEventListener("change", check);
model.addEventListener("change", check);
check(); // going back to this page brings its file back

// Anywhere on the page, because a file that misses the box would replace it.
for (const name of ["dragover", "dragleave", "drop"]) {
  addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    drop.classList.toggle("over", name === "dragover");
    if (name !== "drop") return;
    if (event.dataTransfer.files.length > 1) return fail("Drop one file at a time. `modelzoo predict` takes whole folders.");
    file.files = event.dataTransfer.files;
    check();
  });
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const shown = await show(finding, "Analyzing", async (options) => {
    const { id } = await (await request("/api/v1/audio/analyze", options)).json();
    return request(`/predictions/${id}?bare=true`, { signal: options.signal });
  });
  if (shown) finding.firstElementChild.scrollIntoView({ behavior: "smooth" });
});
