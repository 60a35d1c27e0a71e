// Asks the server what has happened in the background: drafts, the training, and other tabs' edits.
import { request, Unreachable } from "../shared/api.js";
import { notify } from "../shared/notice.js";

const BUSY_MS = 300;
const IDLE_MS = 1500;

export class Watcher {
  status = { drafts: { state: "idle", clock: 0 }, training: null, models: [] };
  isOnline = true;
  isActive = false;

  /** `focus()` gives the open photo's id, and `onStatus(status)` takes each answer, or null for none. */
  constructor(focus, onStatus) {
    Object.assign(this, { focus, onStatus });
    document.addEventListener("visibilitychange", () => this.isActive && this.ask());
  }

  /** Ask now. A call during a request is answered by one more. */
  async ask() {
    this.isWanted = true;
    if (this.isAsking) return;
    this.isAsking = true;
    clearTimeout(this.timer);
    while (this.isWanted) {
      this.isWanted = false;
      await this.askOnce();
    }
    this.isAsking = false;
    const isBusy = this.status.drafts.state === "working" || isTraining(this.status.training);
    if (this.isActive && !document.hidden)
      this.timer = setTimeout(() => this.ask(), isBusy ? BUSY_MS : IDLE_MS);
  }

  async askOnce() {
    try {
      const query = { since: this.status.drafts.clock, photo: this.focus() ?? "" };
      this.status = await request("project/status", { query });
      this.isOnline = true;
      await this.onStatus(this.status);
    } catch (error) {
      if (this.isOnline && !(error instanceof Unreachable)) notify(error.message);
      this.isOnline = false;
      await this.onStatus(null);
    }
  }
}

export function isTraining(training) {
  return ["waiting", "running"].includes(training?.state);
}
