// Shows a scene: a photo's candidate detections and its grid. It makes no requests.
//
// A scene is {image, width, height, detections, objectness, cellBoxes}; `detections` are best first,
// before NMS. A "change" event tells that what is shown has changed, and "cell" that the pointed cell has.
import { colorAt } from "./colors.js";
import { drawBox, drawCaptions, shortened } from "./drawing.js";
import { clamp, contains } from "./geometry.js";
import { describeCell, drawCell, drawGrid } from "./grid.js";
import { nms } from "./nms.js";
import { Stage } from "./stage.js";

const MARGIN = 8;
const CROWD = 80; // more boxes than this are drawn thinner
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

export class Viewer extends EventTarget {
  options = { threshold: 0.3, overlap: 0.5, mergeAs: null, grid: 0 };
  scene = null;
  kept = []; // after NMS
  hiddenLabels = new Set();
  colors = new Map();

  constructor(canvas) {
    super();
    this.stage = new Stage(canvas, (pen, frame) => this.paint(pen, frame, this.lit, this.cell), MARGIN);
    canvas.onpointermove = canvas.onpointerdown = (event) => this.pointAt(event);
    canvas.onpointerleave = (event) => event.pointerType === "mouse" && this.setCell(null);
    canvas.onblur = () => this.setCell(null);
    canvas.onkeydown = (event) => this.step(event);
  }

  /** The next frame of a video `continues` the last, and keeps its colours and hidden labels. */
  show(scene, picture, continues = false) {
    if (!continues) [this.hiddenLabels, this.colors] = [new Set(), new Map()];
    this.stage.show(picture && { picture, width: scene.width, height: scene.height });
    this.scene = scene;
    this.setCell(null);
    this.suppress();
  }

  /** Take the boxes away, and leave the photo. */
  clearBoxes() {
    this.scene = null;
    this.setCell(null);
    this.suppress();
  }

  setOptions(options) {
    Object.assign(this.options, options);
    if ("overlap" in options || "mergeAs" in options) this.suppress();
    else this.changed();
  }

  get overThreshold() {
    return this.kept.filter(({ score }) => score >= this.options.threshold);
  }

  get shown() {
    return this.overThreshold.filter(({ label }) => !this.hiddenLabels.has(label));
  }

  get cellText() {
    return this.cell ? describeCell(this.scene, this.cell) : "";
  }

  colorOf(label) {
    if (!this.colors.has(label)) this.colors.set(label, colorAt(this.colors.size));
    return this.colors.get(label);
  }

  toggleLabel(label) {
    if (!this.hiddenLabels.delete(label)) this.hiddenLabels.add(label);
    this.changed();
  }

  light(detection) {
    this.lit = detection;
    this.stage.redraw();
  }

  /** Return the object that `gridbox detect` prints, for what is shown. */
  result() {
    const { image, width, height } = this.scene;
    return { image, width, height, detections: this.shown };
  }

  snapshot() {
    return this.stage.snapshot((pen, frame) => this.paint(pen, frame));
  }

  // NMS and the threshold commute, so the threshold's slider never has to repeat this.
  suppress() {
    const { overlap, mergeAs } = this.options;
    const kept = nms(this.scene?.detections ?? [], overlap, Boolean(mergeAs));
    this.kept = mergeAs ? kept.map((detection) => ({ ...detection, label: mergeAs })) : kept;
    this.changed();
  }

  changed() {
    this.light(null);
    this.dispatchEvent(new Event("change"));
  }

  paint(pen, frame, lit, cell) {
    if (!this.scene) return;
    if (this.options.grid > 0) drawGrid(pen, frame, this.scene, this.options.grid);
    const item = ({ box, label, score }) => ({
      box: frame.onCanvas(box),
      text: `${shortened(label)} ${score.toFixed(2)}`,
      color: this.colorOf(label),
    });
    const items = this.shown.map(item);
    pen.globalAlpha = lit ? 0.3 : 1;
    for (const { box, color } of items)
      drawBox(pen, box, color.fill, { width: items.length > CROWD ? 1 : 2 });
    pen.globalAlpha = 1;
    if (lit) drawBox(pen, item(lit).box, item(lit).color.fill, { width: 3, wash: 0.15 });
    drawCaptions(pen, lit ? [{ ...item(lit), always: true }] : items, frame.visible);
    if (cell) drawCell(pen, frame, this.scene, cell);
  }

  pointAt(event) {
    if (!this.scene) return;
    const { width, height, objectness } = this.scene;
    const [x, y] = this.stage.frame.inPhoto(this.stage.locate(event));
    const cell = [y / height, x / width].map((share) => Math.floor(share * objectness.length));
    this.setCell(contains([0, 0, width, height], [x, y]) ? cell : null);
  }

  step(event) {
    const arrow = ARROWS[event.key];
    if (event.key === "Escape") this.setCell(null);
    if (!arrow || !this.scene) return;
    event.preventDefault();
    const middle = Math.floor(this.scene.objectness.length / 2);
    this.setCell(this.cell?.map((at, axis) => at + arrow[axis]) ?? [middle, middle]);
  }

  setCell(cell) {
    this.cell = cell?.map((at) => clamp(at, 0, this.scene.objectness.length - 1));
    this.stage.redraw();
    this.dispatchEvent(new Event("cell"));
  }
}
