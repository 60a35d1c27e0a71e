// The labels: choosing one, adding some, and renaming or deleting one everywhere.
import { counted, fill, make, setText } from "../shared/dom.js";
import { icon } from "../shared/icons.js";
import { notify } from "../shared/notice.js";
import { colorAt } from "../viewer/colors.js";
import { showDialog } from "./dialogs.js";
import { labelName } from "./project.js";

export class Palette {
  chosen = null;

  /** `desk` holds the project and the editor. */
  constructor(parts, desk, settings) {
    Object.assign(this, { parts, desk, settings, project: desk.project });
    parts.addLabel.onsubmit = (event) => {
      event.preventDefault();
      this.add(parts.newLabel.value.split(",").map(labelName).filter(Boolean));
    };
  }

  /** The label that a new box gets. */
  get current() {
    const { labels } = this.project;
    return labels.includes(this.chosen) ? this.chosen : (labels[0] ?? this.settings.anyLabel);
  }

  colorOf(label) {
    return colorAt(this.project.labels.indexOf(label));
  }

  choose(label) {
    const { editor } = this.desk;
    if (!label) return;
    this.chosen = label;
    if (editor.relabels) editor.relabel(label);
    else editor.select(-1);
  }

  /** A typed name is always for the next box, whatever is selected. */
  add(names) {
    const labels = [...new Set([...this.project.labels, ...names])];
    if (!names.length || !this.allows(labels)) return;
    this.parts.newLabel.value = "";
    this.chosen = names[0];
    this.desk.editor.select(-1);
    if (labels.length > this.project.labels.length) this.desk.change({ labels });
    this.desk.focus();
  }

  allows(labels) {
    const { labels: most, labelLength } = this.settings.limits;
    const fits = labels.length <= most && labels.every((label) => [...label].length <= labelLength);
    if (!fits) notify(`A project takes up to ${counted(most, "label")}, of up to ${labelLength} letters.`);
    return fits;
  }

  async rename(label) {
    const count = this.project.countBoxes().get(label);
    let field;
    const answer = await showDialog("label", (parts) => {
      field = Object.assign(parts.name, { value: label });
      field.select();
      parts.delete.textContent = count ? `Delete it and ${counted(count, "box", "boxes")}` : "Delete it";
    });
    const name = labelName(field.value);
    if (answer === "delete") this.desk.change(this.project.renaming(label, null));
    if (answer === "rename" && name && name !== label && this.allows([name])) {
      if (this.current === label) this.chosen = name;
      this.desk.change(this.project.renaming(label, name));
    }
    this.desk.focus();
  }

  render() {
    const { parts, project } = this;
    const { relabels, selection } = this.desk.editor;
    const [counts, active] = [project.countBoxes(), relabels ? selection.label : this.current];
    const title = relabels ? "Label of the selected box" : "Label for new boxes";
    setText(parts.labelsTitle, project.labels.length ? title : "Name the things to find");
    parts.newLabel.placeholder = project.labels.length ? "Another label" : "kettle, red mug";
    fill(parts.palette, project.labels, createRow, (row, label, index) => {
      const [choose, rename] = row.children;
      const [key, name, count] = choose.children;
      setText(key, index < 9 ? String(index + 1) : "");
      setText(name, label);
      setText(count, String(counts.get(label) ?? 0));
      Object.assign(key.style, { background: colorAt(index).fill, color: colorAt(index).ink });
      Object.assign(choose, {
        ariaLabel: label,
        ariaPressed: label === active,
        onclick: () => this.choose(label),
      });
      Object.assign(rename, { ariaLabel: `Rename ${label}`, onclick: () => this.rename(label) });
    });
  }
}

function createRow() {
  const choose = make(
    "button",
    { type: "button", className: "choose" },
    make("kbd"),
    make("span"),
    make("small"),
  );
  const rename = make(
    "button",
    { type: "button", className: "plain", title: "Rename or delete" },
    icon("pencil"),
  );
  return make("li", {}, choose, rename);
}
