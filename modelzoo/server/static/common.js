const failure = document.querySelector("#failure");

export function fail(message = "") {
  failure.textContent = message;
  failure.hidden = !message;
  if (message) failure.scrollIntoView({ block: "nearest" });
}

/** As fetch, but any failure is thrown with the server's own words. */
export async function request(address, options) {
  const response = await fetch(address, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server cannot be reached. Is it still running?");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `The server failed with status ${response.status}.`);
}

for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

for (const form of document.querySelectorAll("[data-submits]")) {
  form.addEventListener("change", ({ target }) => target.matches("select") && form.requestSubmit());
}

document.querySelector("[data-print]")?.addEventListener("click", () => print());

for (const button of document.querySelectorAll("[data-delete]")) {
  button.addEventListener("click", async () => {
    if (!confirm("Delete this prediction and its report? That cannot be undone.")) return;
    try {
      await request(`/api/v1/predictions/${button.dataset.delete}`, { method: "DELETE" });
      button.dataset.then ? location.assign(button.dataset.then) : location.reload();
    } catch (error) {
      fail(error.message);
    }
  });
}
