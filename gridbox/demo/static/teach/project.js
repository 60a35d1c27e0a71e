// The project as the browser knows it. Edits take effect here at once; saver.js sends them on.
//
// A photo is {id, name, width, height} and its labelling, {boxes, checked, removed, edited}, as
// project/contents.py describes it. A change is {photos: {id: part of a labelling}, labels?}.
// "edit" events tell of the user's changes, and "change" events of any.

export const UNTOUCHED = { boxes: null, checked: false, removed: false, edited: 0 };

export function labellingOf({ boxes, checked, removed, edited }) {
  return { boxes, checked, removed, edited };
}

/** Tidy a typed name as the server would. */
export function labelName(text) {
  return text
    .toWellFormed()
    .replace(/[\s\p{Cc}]+/gu, " ")
    .normalize()
    .trim();
}

export class Project extends EventTarget {
  byId = new Map(); // removed photos too, for Undo
  photos = [];
  labels = [];
  labelsEdited = 0;
  notes = [];
  drafts = new Map(); // the drafter's latest boxes, by photo

  replace({ photos, labels, labelsEdited, notes }) {
    Object.assign(this, {
      byId: new Map(photos.map((photo) => [photo.id, photo])),
      labels,
      labelsEdited,
      notes,
    });
    this.settle();
  }

  /** Apply a change, and return the change that takes it back. */
  apply({ photos = {}, labels }) {
    const [inverse, labelsBefore] = [{ photos: {} }, this.labels];
    for (const [id, labelling] of Object.entries(photos)) {
      const photo = this.byId.get(id);
      if (!photo) continue;
      inverse.photos[id] = labellingOf(photo);
      Object.assign(photo, labelling, { edited: after(photo.edited) });
    }
    this.labels = this.withLabelsInUse(labels ?? this.labels);
    if (this.labels !== labelsBefore) {
      inverse.labels = labelsBefore;
      this.labelsEdited = after(this.labelsEdited);
    }
    const detail = { ids: Object.keys(inverse.photos), hasLabels: Boolean(inverse.labels) };
    this.dispatchEvent(new CustomEvent("edit", { detail }));
    this.settle();
    return inverse;
  }

  addDrafts(drafts) {
    for (const [id, boxes] of Object.entries(drafts)) this.drafts.set(id, boxes);
  }

  /** A photo shows the latest drafts until someone touches it. */
  boxesOf(photo) {
    return photo.boxes ?? this.drafts.get(photo.id)?.filter(({ label }) => this.labels.includes(label)) ?? [];
  }

  /** Return the change that renames a label everywhere, or deletes it and its boxes if `name` is null. */
  renaming(label, name) {
    const rename = (each) => (each === label ? name : each);
    const photos = {};
    for (const { id, boxes } of this.byId.values()) {
      if (!boxes?.some((box) => box.label === label)) continue;
      photos[id] = {
        boxes: boxes.map((box) => ({ ...box, label: rename(box.label) })).filter((box) => box.label),
      };
    }
    return { photos, labels: [...new Set(this.labels.map(rename))].filter(Boolean) };
  }

  /** Count the boxes that people have drawn or accepted, by label. */
  countBoxes() {
    const counts = new Map();
    for (const { boxes } of this.photos) {
      for (const { label, draft } of boxes ?? []) if (!draft) counts.set(label, (counts.get(label) ?? 0) + 1);
    }
    return counts;
  }

  /** Return the unchecked photos that follow `photo`, going round to those before it. */
  uncheckedAfter(photo) {
    const index = this.photos.indexOf(photo);
    return [...this.photos.slice(index + 1), ...this.photos.slice(0, Math.max(0, index))].filter(
      (p) => !p.checked,
    );
  }

  withLabelsInUse(labels) {
    const all = new Set(labels);
    for (const { boxes, removed } of this.byId.values())
      if (!removed) for (const { label } of boxes ?? []) all.add(label);
    return all.size > labels.length ? [...all] : labels;
  }

  settle() {
    this.photos = [...this.byId.values()].filter((photo) => !photo.removed);
    this.labels = this.withLabelsInUse(this.labels);
    this.dispatchEvent(new Event("change"));
  }
}

/** Return a time for an edit that is later than the last one, even if another device's clock made that. */
function after(time) {
  return Math.max(Date.now(), time + 1);
}
