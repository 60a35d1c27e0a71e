// Undo and redo, across photos.
const MAX_STEPS = 200;

export class History {
  done = [];
  undone = [];

  constructor(project) {
    this.project = project;
  }

  /** `photoId` is where the user was, and where undoing takes them back to. */
  make(change, photoId) {
    this.undone = [];
    const step = { photoId };
    this.done = [...this.done, step].slice(-MAX_STEPS);
    step.change = this.project.apply(change);
  }

  /** Return the photo to show, as `redo` does. */
  undo() {
    return this.move(this.done, this.undone);
  }

  redo() {
    return this.move(this.undone, this.done);
  }

  clear() {
    [this.done, this.undone] = [[], []];
  }

  move(from, to) {
    const step = from.pop();
    if (!step) return undefined;
    to.push(step);
    step.change = this.project.apply(step.change);
    return step.photoId;
  }
}
