// Opens the dialogs of dialogs.html.
import { partsOf } from "../shared/dom.js";

/** `prepare(parts)` fills the dialog in. Resolve to the value of the button that closed it. */
export function showDialog(name, prepare = () => {}) {
  const dialog = document.getElementById(`${name}-dialog`);
  for (const button of dialog.querySelectorAll("[data-close]")) {
    button.onclick = () => dialog.close(button.dataset.close);
  }
  dialog.returnValue = "";
  prepare(partsOf(dialog));
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue);
  });
}

export async function confirmDeleting(question) {
  const answer = await showDialog("confirm", (parts) => {
    parts.question.textContent = question;
  });
  return answer === "yes";
}
