// Tells where the work is kept and whether it is saved, and offers its downloads.
import { request, Unreachable } from "../shared/api.js";
import { counted, download, setText } from "../shared/dom.js";
import { attempt } from "../shared/notice.js";
import { confirmDeleting } from "./dialogs.js";

export class Keeping {
  constructor(parts, storage, saver, onCleared) {
    Object.assign(this, { parts, saver });
    parts.kept.textContent = parts.keptFirst.textContent = describe(storage);
    parts.startOver.hidden = parts.sample.hidden = Boolean(storage.folder);
    parts.forget.onclick = () => saver.forgetLost();
    this.offer(parts.saveProject, "project/zip", "gridbox-project.zip");
    this.offer(parts.saveLabels, "project/labels", "labels.coco.json");
    parts.startOver.onclick = () =>
      attempt(async () => {
        if (
          !(await confirmDeleting("Delete this project's photos, boxes and models? This cannot be undone."))
        )
          return;
        await request("project", { method: "DELETE" });
        saver.forgetAll();
        await onCleared();
      });
  }

  offer(button, path, name) {
    button.onclick = async () => {
      button.disabled = true;
      await attempt(async () => {
        await this.saver.saved();
        download(name, await request(path, { as: "blob" }));
      });
      button.disabled = false;
    };
  }

  render(isOnline, adding) {
    const { parts, saver } = this;
    const isOffline = !isOnline || saver.problem instanceof Unreachable;
    const offline = saver.copy.isWhole
      ? "Offline. This browser keeps your edits."
      : "Offline. Keep this tab open.";
    const problem = isOffline ? offline : saver.problem ? "Not saved" : "";
    setText(parts.saved, problem || adding || (saver.isSaved ? "Saved" : "Saving…"));
    parts.saved.dataset.state = problem ? "problem" : adding ? "adding" : "fine";
    setText(parts.addingFirst, adding || "You can also drop or paste them here.");
    parts.lost.hidden = !saver.lost.length;
    const lost = `The server no longer has ${counted(saver.lost.length, "photo")} that you labelled.`;
    setText(
      parts.lostText,
      `${lost} This browser kept the boxes: add the same files again, and they return.`,
    );
  }
}

function describe({ folder, keepHours, isWiped }) {
  if (folder)
    return `Each edit is saved at once, in the folder “${folder}”. Your own files there are never changed.`;
  if (!keepHours) return "Each edit is saved at once on this computer, and kept until you start over.";
  const wiped = isWiped ? ", or until this Space restarts" : "";
  return (
    `The server keeps your work for ${keepHours} hours after your last visit${wiped}. ` +
    "This browser keeps the boxes. To keep everything, download the project; you can add it again."
  );
}
