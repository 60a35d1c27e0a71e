// Drawing boxes. The value, a list of photos with their boxes, stays in the browser between runs.
const GRIP = 12; // page pixels round a corner that pick it up
const stage = new Stage($("canvas"), () => draw());
let photos = [];
let index = 0;
let selected, drag;

const boxes = () => photos[index].boxes;
const labels = () => [...new Set(photos.flatMap((photo) => photo.boxes.map((item) => item.label)))];
const typedLabel = () => $(".label").value.trim() || "object";
const area = ([x0, y0, x1, y1]) => (x1 - x0) * (y1 - y0);
const corners = ([x0, y0, x1, y1]) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];

function draw() {
  const pen = stage.begin();
  const known = labels();
  for (const item of boxes()) {
    const color = `hsl(${known.indexOf(item.label) * 137 + 30} 95% 62%)`;
    stage.box(item.box, color, item === selected ? 4 : 2);
    stage.caption(shortened(item.label), item.box[0], item.box[1], color);
  }
  pen.fillStyle = "white";
  const side = 8 * stage.unit;
  for (const [x, y] of selected ? corners(selected.box) : []) pen.fillRect(x - side / 2, y - side / 2, side, side);
  $(".position").textContent = `${index + 1} of ${photos.length}, ${boxes().length} boxes: ${photos[index].name}`;
  $(".delete").disabled = !selected;
}

function commit() {
  props.value = structuredClone(photos);
  $("datalist").replaceChildren(...labels().map((label) => make("option", label)));
  draw();
}

async function open(next) {
  const wanted = (next + photos.length) % photos.length;
  const photo = photos[wanted];
  if (!(await stage.load(photo.url, photo.width, photo.height))) return;
  [index, selected, photo.seen] = [wanted, null, true];
  $(".annotator").hidden = false;
  commit();
}

function remove(unwanted) {
  photos[index].boxes = boxes().filter((item) => !unwanted(item));
  selected = null;
  commit();
}

// Take only new photos from the server, so that boxes drawn during an upload are kept.
watch("value", () => {
  const added = JSON.parse(JSON.stringify(props.value || [])).slice(photos.length);
  photos.push(...added);
  if (added.length) open(photos.length - added.length);
});

stage.canvas.onpointerdown = (event) => {
  stage.canvas.setPointerCapture(event.pointerId);
  const at = stage.point(event);
  const grips = selected ? corners(selected.box) : [];
  const held = grips.findIndex(([x, y]) => Math.hypot(x - at[0], y - at[1]) < GRIP * stage.unit);
  drag = held < 0 ? { from: at } : { from: grips[(held + 2) % 4], item: selected };
};

stage.canvas.onpointermove = (event) => {
  if (!drag) return;
  const [[x0, y0], [x1, y1]] = [drag.from, stage.point(event)];
  if (Math.min(Math.abs(x1 - x0), Math.abs(y1 - y0)) < 4 * stage.unit) return;
  if (!drag.item) {
    boxes().push((drag.item = { label: typedLabel() }));
    selected = null; // so that typing the next label renames nothing
  }
  drag.item.box = [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)].map(Math.round);
  draw();
};

stage.canvas.onpointerup = () => {
  if (drag && !drag.item) {
    const [x, y] = drag.from;
    const under = boxes().filter(({ box }) => box[0] <= x && x <= box[2] && box[1] <= y && y <= box[3]);
    selected = under.sort((a, b) => area(a.box) - area(b.box))[0];
    if (selected) $(".label").value = selected.label;
  }
  drag = null;
  commit();
};

$(".label").oninput = () => {
  if (selected) (selected.label = typedLabel()), commit();
};
$(".previous").onclick = () => open(index - 1);
$(".next").onclick = () => open(index + 1);
$(".delete").onclick = () => remove((item) => item === selected);
$(".clear").onclick = () => remove(() => true);
$(".annotator").onkeydown = (event) => {
  const button = { Delete: ".delete", Backspace: ".delete", ArrowLeft: ".previous", ArrowRight: ".next" }[event.key];
  if (button && event.target !== $(".label")) $(button).click();
};
$(".annotator").download = (text) => download("labels.coco.json", new Blob([text], { type: "application/json" }));
