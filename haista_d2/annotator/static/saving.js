// The outbox as a person sees it: the save indicator, the banner, and the question after a refusal.

import { ask, byId, element } from "./dom.js";
import { Outbox } from "./outbox.js";

const LABELS = { saved: "Saved", saving: "Saving…", offline: "Not saved yet", refused: "Not saved" };

export function openOutbox(project) {
  // A study's drawing waits until that study is served again.
  const inStudy = (body) => Boolean(project.study) && (body.reference ?? project.study) === project.study;
  const outbox = new Outbox(project.id, decide, ({ path, body }) => path !== "study/trials" || inStudy(body));
  outbox.addEventListener("change", () => {
    Object.assign(byId("saved"), { textContent: LABELS[outbox.state], className: outbox.state });
    const cause = outbox.reason ? `The server cannot save: ${outbox.reason}.` : "The server is gone.";
    const place = outbox.kept ? "is kept in this browser" : "is kept only while this tab is open";
    byId("banner").textContent = `${cause} Your work ${place}, and is saved as soon as it answers again.`;
    byId("banner").hidden = outbox.state !== "offline";
  });
  return outbox;
}

async function decide(refusal) {
  const [title, text, discard, keep] =
    refusal.status === 409
      ? ["Changed in another tab", "Someone else, or another tab, has changed the same thing.", "Take theirs", "force"]
      : ["The server refused a change", refusal.message, "Discard it", "retry"];
  const buttons = element(
    "footer",
    {},
    element("button", { value: "discard" }, discard),
    element("button", { value: keep, className: "primary" }, keep === "force" ? "Keep mine" : "Try again"),
  );
  const form = element("form", { method: "dialog" }, element("h2", { tabIndex: -1, autofocus: true }, title));
  form.append(element("p", {}, text), buttons);
  const dialog = document.body.appendChild(element("dialog", { id: "refusal" }, form));
  const choice = await ask(dialog);
  dialog.remove();
  return choice || "retry";
}
