// Commands: each has its keys, its line in the help, and any buttons whose data-command names it.

import { byId, element } from "./dom.js";

const MODIFIER = /Mac|iPhone|iPad/.test(navigator.platform) ? "⌘" : "Ctrl";
const SIGNS = { ArrowLeft: "←", ArrowRight: "→", Escape: "Esc", Backspace: "⌫" };

const label = (key) => SIGNS[key] ?? key.replace("Mod", MODIFIER);

/** `commands` maps a name to { keys, help, run }. A key is such as "A", "Shift+A", "Mod+Z" or "Enter". */
export function bindCommands(commands) {
  addEventListener("keydown", (event) => {
    const typing = event.target.closest("input:not([type=range]), select");
    if (typing || event.target.closest("dialog") || document.querySelector("dialog[open]")) return;
    if (event.key.startsWith("Arrow") && event.target.matches("[type=range]")) return;
    if (event.key === "Enter" && event.target.matches("button:focus-visible")) return;
    // Many keyboards type brackets with AltGr or Option.
    const bracket = "[]".includes(event.key) && !event.metaKey;
    if (event.altKey && !bracket) return;
    const key = bracket ? event.key : nameOf(event);
    const command = Object.values(commands).find(({ keys }) => keys.includes(key));
    if (!command) return;
    event.preventDefault();
    if (!event.repeat || command.repeats) command.run(key);
  });
  // A clicked button gives up the focus, or Enter and Space would press it again.
  addEventListener(
    "click",
    (event) => event.detail && !event.target.closest("dialog") && event.target.closest("button")?.blur(),
  );
  // The second half of a double click would land on what the first has put there: the next photo, row or dialog.
  addEventListener(
    "click",
    (event) => {
      const button = event.target.closest("button");
      if (event.detail < 2 || !button || commands[button.dataset.command]?.repeats) return;
      event.preventDefault();
      event.stopPropagation();
      if (!button.closest("dialog")) button.blur();
    },
    { capture: true },
  );
  for (const button of document.querySelectorAll("[data-command]")) {
    const { keys, help, run } = commands[button.dataset.command];
    button.title = keys.length ? `${help} (${label(keys[0])})` : help;
    button.ariaLabel = help;
    button.querySelector("kbd")?.replaceChildren(label(keys[0]));
    button.addEventListener("click", () => run());
  }
  for (const { keys, shown = keys, help } of Object.values(commands).filter(({ keys }) => keys.length)) {
    byId("shortcuts")?.append(
      element("li", {}, element("span", {}, help), ...shown.map((key) => element("kbd", {}, label(key)))),
    );
  }
  for (const node of document.querySelectorAll(".modifier")) node.textContent = MODIFIER;
}

function nameOf({ key, code, ctrlKey, metaKey, shiftKey }) {
  // Digits go by their position, as French keyboards need, and so do the letters of other alphabets.
  const digit = /^Digit[1-9]$/.test(code) && !/^[-+=?[\]]$/.test(key);
  const letter = /^[a-z]$/i.test(key) ? key : /^\p{L}$/u.test(key) && code.startsWith("Key") ? code.at(-1) : null;
  const name = digit ? code.at(-1) : letter ? `${shiftKey ? "Shift+" : ""}${letter.toUpperCase()}` : key;
  return (ctrlKey || metaKey ? "Mod+" : "") + name;
}
