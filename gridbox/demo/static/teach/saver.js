// Keeps the server's project and the browser's alike. An edit goes to the browser's copy at once, and to the
// server until it is taken. Wherever two versions of a photo meet, the one that was edited later wins.
import { request, Unreachable, untilAnswered } from "../shared/api.js";
import { pause } from "../shared/dom.js";
import { notify } from "../shared/notice.js";
import { BrowserCopy } from "./copy.js";
import { labellingOf, UNTOUCHED } from "./project.js";

const later = (first, second) => (second?.edited > first.edited ? second : first);

export class Saver {
  unsaved = new Set();
  hasUnsavedLabels = false;
  revision = null;
  problem = null; // why the last save failed
  lost = []; // photos whose boxes the browser has, and the server has not
  sending = null;

  constructor(project, storage, onChange) {
    Object.assign(this, { project, onChange, copy: new BrowserCopy(storage.id ?? "own") });
    // A user's own folder outlasts the browser, and what they delete there must not come back.
    this.keepsSaved = !storage.folder;
    project.addEventListener("edit", ({ detail }) => this.note(detail));
    addEventListener(
      "beforeunload",
      (event) => !this.isSaved && !this.copy.isWhole && event.preventDefault(),
    );
  }

  get isSaved() {
    return !this.unsaved.size && !this.hasUnsavedLabels;
  }

  /** Loads run one after another, so that an old answer never follows a newer one. */
  load() {
    const next = async () => this.merge(await untilAnswered("project"));
    this.loading = this.loading?.then(next, next) ?? next();
    return this.loading;
  }

  /** Resolve once the server has every edit, or fail if it cannot take them now. */
  async saved() {
    while (!this.isSaved) {
      if (this.problem) throw new Error(`Your latest edits are not saved yet. ${this.problem.message}`);
      await pause(20);
    }
  }

  forgetLost() {
    for (const id of this.lost) this.copy.set(`photo:${id}`, null);
    this.lost = [];
    this.onChange();
  }

  forgetAll() {
    this.copy.clear();
    this.unsaved.clear();
    this.hasUnsavedLabels = false;
    this.project.replace({ photos: [], labels: [], labelsEdited: 0, notes: [] });
  }

  merge(server) {
    const { project, copy } = this;
    const photos = server.photos.map((listed) => {
      const saved = { ...UNTOUCHED, ...listed };
      const newest = [project.byId.get(saved.id), copy.get(`photo:${saved.id}`)].reduce(later, saved);
      if (newest !== saved) this.unsaved.add(saved.id);
      return { ...saved, ...labellingOf(newest) };
    });
    const saved = { labels: server.labels, edited: server.labelsEdited };
    const newest = [{ labels: project.labels, edited: project.labelsEdited }, copy.get("labels")].reduce(
      later,
      saved,
    );
    this.hasUnsavedLabels ||= newest !== saved;

    const present = new Set(photos.map(({ id }) => id));
    this.unsaved = new Set([...this.unsaved].filter((id) => present.has(id)));
    this.lost = copy.photoIds().filter((id) => !present.has(id));
    this.revision = server.revision;
    project.replace({ photos, labels: newest.labels, labelsEdited: newest.edited, notes: server.notes });
    this.send();
  }

  note({ ids, hasLabels }) {
    const { project, copy } = this;
    for (const id of ids) {
      this.unsaved.add(id);
      copy.set(`photo:${id}`, labellingOf(project.byId.get(id)));
    }
    if (hasLabels) copy.set("labels", { labels: project.labels, edited: project.labelsEdited });
    this.hasUnsavedLabels ||= hasLabels;
    this.send();
  }

  send() {
    if (!this.isSaved) this.sending ??= this.sendAll();
  }

  async sendAll() {
    do {
      try {
        await this.sendOnce();
        this.problem = null;
      } catch (error) {
        const isRefusal = !(error instanceof Unreachable);
        if (isRefusal && error.message !== this.problem?.message) notify(`Not saved: ${error.message}`);
        this.problem = error;
      }
      this.onChange();
      if (this.problem) await pause(1000);
    } while (!this.isSaved);
    this.sending = this.problem = null;
  }

  async sendOnce() {
    const { project, copy } = this;
    const photos = [...this.unsaved].map((id) => [id, labellingOf(project.byId.get(id))]);
    const labels = this.hasUnsavedLabels
      ? { labels: project.labels, labels_edited: project.labelsEdited }
      : {};
    const json = { photos: Object.fromEntries(photos), ...labels };
    const { before, after } = await request("project", { method: "PATCH", json });
    if (before === this.revision) this.revision = after;
    for (const [id, sent] of photos) {
      if (project.byId.get(id)?.edited > sent.edited) continue;
      this.unsaved.delete(id);
      if (!this.keepsSaved || sent.removed || !sent.boxes) copy.set(`photo:${id}`, null);
    }
    if (labels.labels_edited >= project.labelsEdited) {
      this.hasUnsavedLabels = false;
      if (!this.keepsSaved) copy.set("labels", null);
    }
  }
}
