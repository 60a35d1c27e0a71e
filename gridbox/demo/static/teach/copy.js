// The browser's own copy of the user's edits. Each photo has its key, so that two tabs never undo each other.
import { store, stored, storedKeys } from "../shared/storage.js";

export class BrowserCopy {
  isWhole = true; // false once the browser has refused to keep something

  constructor(projectId) {
    this.prefix = `project:${projectId}:`;
  }

  get(key) {
    return stored(this.prefix + key);
  }

  set(key, value) {
    if (!store(this.prefix + key, value)) this.isWhole = false;
  }

  photoIds() {
    const start = `${this.prefix}photo:`;
    return storedKeys(start).map((key) => key.slice(start.length));
  }

  clear() {
    for (const key of storedKeys(this.prefix)) store(key, null);
  }
}
