// Ordering a training, and following it.
import { request } from "../shared/api.js";
import { counted, fill, make, setText } from "../shared/dom.js";
import { attempt } from "../shared/notice.js";
import { isTraining } from "./watcher.js";

export class TrainingPanel {
  constructor(parts, project, saver, watcher) {
    Object.assign(this, { parts, project, saver, watcher });
    parts.useDrafts.onchange = () => this.render();
    parts.order.onsubmit = (event) => {
      event.preventDefault();
      const json = { seconds: Number(parts.seconds.value), drafts: this.chosenDrafts().map(({ id }) => id) };
      this.send({ method: "POST", json });
    };
    parts.cancel.onclick = () => this.send({ method: "DELETE" });
  }

  async send(options) {
    this.isSending = true;
    this.render();
    await attempt(async () => {
      if (options.json) await this.saver.saved();
      await request("project/training", options);
    });
    this.parts.useDrafts.checked = false; // it is a choice for one training
    await this.watcher.ask();
    this.isSending = false;
    this.render();
  }

  drafted() {
    return this.project.photos.filter((photo) => !photo.checked && this.project.boxesOf(photo).length);
  }

  chosenDrafts() {
    return this.parts.useDrafts.checked ? this.drafted() : [];
  }

  render() {
    const { parts, project } = this;
    const checked = project.photos.filter((photo) => photo.checked);
    const [drafted, chosen] = [this.drafted(), this.chosenDrafts()];
    setText(parts.checked, `${checked.length} of ${counted(project.photos.length, "photo")} checked`);
    Object.assign(parts.checkedBar, { max: project.photos.length || 1, value: checked.length });
    parts.read.hidden = !project.notes.length;
    fill(parts.notes, project.notes, () => make("li"), setText);
    parts.draftsChoice.hidden = !drafted.length;
    setText(parts.draftsText, `Also use ${counted(drafted.length, "unchecked photo")}, mistakes and all`);
    const what = chosen.length
      ? `${checked.length} checked + ${chosen.length} unchecked`
      : counted(checked.length, "photo");
    setText(parts.train, `Train on ${what}`);
    parts.train.disabled = this.isSending || !(chosen.length || checked.some(({ boxes }) => boxes.length));
    this.renderRun(this.watcher.status);
  }

  renderRun({ training, models }) {
    const { parts } = this;
    parts.order.hidden = isTraining(training);
    parts.monitor.hidden = !isTraining(training);
    parts.curve.toggleAttribute("hidden", !training?.loss);
    parts.loss.setAttribute("points", training?.loss ?? "");
    parts.progress.value = training?.fraction ?? 0;
    const isDeleted = training?.model && !models.some(({ number }) => number === training.model);
    setText(parts.outcome, training && !isDeleted ? describe(training) : "");
  }
}

function describe({ state, ahead, stage, message, model }) {
  const others = ahead > 1 ? `, and ${ahead - 1} more will before you` : "";
  return {
    waiting: ahead ? `Someone else is training${others}. Yours then starts by itself.` : "Starting…",
    running: `${stage}… You can go on labelling, or close the page.`,
    done: `Model ${model} is ready.`,
    cancelled: "Cancelled.",
    failed: `Training failed: ${message}`,
  }[state];
}
