// The Detect tab. Boxes are on screen only while they belong to the photo and the model in the controls.
import { request, untilAnswered } from "../shared/api.js";
import { make, partsOf } from "../shared/dom.js";
import { checkSize, receiveFiles } from "../shared/files.js";
import { attempt } from "../shared/notice.js";
import { showResults } from "../viewer/results.js";
import { Viewer } from "../viewer/viewer.js";
import { ModelChoice } from "./choice.js";
import { slider } from "./slider.js";
import { Webcam } from "./webcam.js";

export class DetectTab {
  source = null; // {file, picture?}, or a promise of it; without a picture, the server sends one
  running = new AbortController();

  constructor(panel, settings) {
    const parts = partsOf(panel);
    const viewer = new Viewer(parts.canvas);
    Object.assign(this, { parts, settings, viewer, webcam: new Webcam(parts.webcam) });
    this.choice = new ModelChoice(parts, settings, () => {
      this.suggested = null;
      this.rerun();
    });
    showResults(viewer, parts);

    const option = (name) => (value) => viewer.setOptions({ [name]: value });
    this.setThreshold = slider(
      parts.threshold,
      { min: settings.scoreFloor, value: 0.3 },
      option("threshold"),
    );
    slider(parts.grid, { value: 0 }, option("grid"));
    slider(parts.overlap, { value: settings.overlap }, option("overlap"));
    parts.merge.onchange = () =>
      viewer.setOptions({ mergeAs: parts.merge.checked ? settings.anyLabel : null });
    parts.tile.onchange = parts.retry.onclick = () => this.rerun();
    parts.cancel.onclick = () => this.fail("Cancelled.");

    parts.choose.onclick = () => parts.picker.click();
    receiveFiles(panel, parts.picker, ([file]) => this.open({ file }));
    parts.webcam.onclick = () => (this.webcam.isOn ? this.webcam.stop() : this.startWebcam());
    document.addEventListener("visibilitychange", () => document.hidden && this.webcam.stop());
    parts.examples.append(...settings.examples.map((example, index) => this.exampleButton(example, index)));
  }

  setActive(isActive) {
    if (!isActive) this.webcam.stop();
    else if (!this.source) this.openExample(0);
  }

  offerTrained(numbers) {
    this.choice.offerTrained(numbers);
  }

  /** `photo` is a promise of a file to try the model on, or null. */
  useTrained(trained, photo) {
    this.choice.set({ trained });
    if (photo) this.open(photo.then((file) => ({ file })));
    else this.rerun();
  }

  exampleButton({ name }, index) {
    const image = make("img", { alt: "" });
    attempt(async () => {
      const options = { query: { small: true }, as: "blob" };
      image.src = URL.createObjectURL(await untilAnswered(`examples/${index}`, options));
    });
    const onclick = () => this.openExample(index);
    return make("button", { type: "button", ariaLabel: `Example: ${name}`, onclick }, image);
  }

  openExample(index) {
    const { name, labels } = this.settings.examples[index];
    const file = untilAnswered(`examples/${index}`, { as: "blob" }).then((blob) => new File([blob], name));
    this.open(
      file.then((ready) => ({ file: ready })),
      labels,
    );
  }

  /** An example's names come and go with it. They never replace the user's own names or model. */
  open(source, suggested = "") {
    const { labels, model } = this.choice.query;
    const isUntouched = labels ? labels === this.suggested : model === this.settings.models[0];
    if (isUntouched) this.choice.setNames(suggested);
    this.suggested = suggested;
    this.webcam.stop();
    this.source = source;
    this.rerun();
  }

  startWebcam() {
    let continues = false;
    const look = async (frame) => {
      this.source = frame;
      await this.run(continues && Boolean(this.viewer.scene));
      continues = true;
    };
    attempt(() => this.webcam.run(look));
  }

  rerun() {
    const { name, megabytes } = this.settings.openModel;
    const isFirstOpen = this.choice.name === name && !this.hasRunOpen;
    const download = isFirstOpen
      ? ` Its first use on this server downloads ${megabytes} MB, and takes a while.`
      : "";
    this.viewer.clearBoxes();
    this.setState("busy", `Running ${this.choice.name}…${download}`);
    if (this.source) this.run(false);
  }

  async run(continues) {
    this.running.abort();
    this.running = new AbortController();
    const { signal } = this.running;
    try {
      const { file, picture } = await this.source;
      checkSize(file, this.settings.limits.photoMb);
      const query = {
        ...this.choice.query,
        name: file.name,
        tile: this.parts.tile.checked,
        preview: !picture,
      };
      const scene = await request("detect", { method: "POST", query, body: file, signal });
      const shown = picture ?? (await decoded(scene.preview));
      signal.throwIfAborted();
      this.show(scene, shown, continues);
    } catch (error) {
      if (!signal.aborted) this.fail(error.message);
    }
  }

  show(scene, picture, continues) {
    if (this.thresholdOf !== this.choice.key) this.setThreshold(scene.threshold);
    this.thresholdOf = this.choice.key;
    this.hasRunOpen ||= this.choice.name === this.settings.openModel.name;
    this.viewer.show(scene, picture, continues);
    this.setState("ready");
  }

  fail(message) {
    this.running.abort();
    this.webcam.stop();
    this.viewer.show(null, null);
    this.setState("failed", message);
  }

  setState(state, message = "") {
    const { parts } = this;
    parts.stage.ariaBusy = state === "busy";
    parts.message.textContent = message;
    parts.overlay.hidden = state === "ready";
    parts.cancel.hidden = state !== "busy";
    parts.retry.hidden = state !== "failed";
  }
}

async function decoded(src) {
  const image = make("img", { src });
  await image.decode();
  return image;
}
