// Draws a scene from detect.py. The threshold, the grid, the filter and pointing need no request.
const HINT = "Point at the photo to see what one cell of the grid predicts.";
const INVITATION = $(".empty").textContent;
const CAPTIONS_UP_TO = 40; // more would hide the photo
const stage = new Stage($("canvas"), () => draw());
const hiddenLabels = new Set();
let view = { threshold: 1, grid: 0 };
let scene, colors, cell, lit;

const overThreshold = () => scene.result.detections.filter((found) => found.score >= view.threshold);
const shown = () => overThreshold().filter((found) => !hiddenLabels.has(found.label));

function draw(canvas) {
  if (!scene) return;
  const pen = stage.begin(canvas);
  if (view.grid > 0) drawGrid(pen);
  const found = shown();
  const crowded = found.length > CAPTIONS_UP_TO;
  pen.globalAlpha = lit ? 0.3 : 1;
  for (const { box, label } of found) stage.box(box, colors.get(label), crowded ? 1 : 2);
  if (!crowded) [...found].reverse().forEach(drawCaption);
  pen.globalAlpha = 1;
  if (lit) {
    stage.box(lit.box, colors.get(lit.label), 4);
    drawCaption(lit);
  }
  if (!canvas) $(".cell").textContent = cell ? drawCell(pen, ...cell) : HINT;
}

function drawCaption({ box, label, score }) {
  stage.caption(`${shortened(label)} ${score.toFixed(2)}`, box[0], box[1], colors.get(label));
}

function cellSize() {
  return [stage.width / scene.objectness.length, stage.height / scene.objectness.length];
}

function drawGrid(pen) {
  const [width, height] = cellSize();
  pen.fillStyle = `rgb(0 0 0 / ${0.4 * view.grid})`;
  pen.fillRect(0, 0, stage.width, stage.height);
  scene.objectness.forEach((values, row) => {
    values.forEach((value, column) => {
      pen.fillStyle = `rgb(255 235 0 / ${view.grid * value})`;
      pen.fillRect(column * width, row * height, width, height);
    });
    pen.fillStyle = `rgb(255 255 255 / ${0.45 * view.grid})`;
    pen.fillRect(0, row * height, stage.width, stage.unit);
    pen.fillRect(row * width, 0, stage.unit, stage.height);
  });
}

// Draw one cell, its box and the four distances between them, and return the same in words.
function drawCell(pen, row, column) {
  const [width, height] = cellSize();
  const [x, y] = [(column + 0.5) * width, (row + 0.5) * height];
  const box = scene.cellBoxes[row][column];
  const sides = [
    ["left", box[0], y, (x - box[0]) / width],
    ["top", x, box[1], (y - box[1]) / height],
    ["right", box[2], y, (box[2] - x) / width],
    ["bottom", x, box[3], (box[3] - y) / height],
  ];
  stage.box([x - width / 2, y - height / 2, x + width / 2, y + height / 2], "white");
  for (const [, endX, endY] of sides) stage.box([x, y, endX, endY], "white", 1.5);
  pen.setLineDash([6 * stage.unit, 4 * stage.unit]);
  stage.box(box, "white");
  for (const [name, endX, endY, cells] of sides) {
    stage.caption(`${name[0]} ${cells.toFixed(1)}`, endX, endY, "white", true);
  }
  const distances = sides.map(([name, , , cells]) => `${name} ${cells.toFixed(1)}`).join(", ");
  const objectness = scene.objectness[row][column].toFixed(2);
  return `Row ${row}, column ${column}: objectness ${objectness}. Its box, in cells from its centre: ${distances}.`;
}

function summary(count) {
  if (count) return count === 1 ? "1 object" : `${count} objects`;
  if (overThreshold().length) return "Every label is switched off.";
  const best = scene.result.detections[0];
  const lower = best ? `lower the threshold (the best guess scores ${best.score.toFixed(2)}), ` : "";
  return `Nothing found. You could ${lower}try tiles or another model, or teach it these objects.`;
}

function chip([label, color]) {
  const count = overThreshold().filter((found) => found.label === label).length;
  if (!count) return [];
  const button = make("button", `${shortened(label)} × ${count}`, { title: "Show or hide this label" });
  button.style.background = color;
  button.setAttribute("aria-pressed", !hiddenLabels.has(label));
  button.onclick = () => {
    if (!hiddenLabels.delete(label)) hiddenLabels.add(label);
    refresh();
  };
  return button;
}

function tableRow(found) {
  const row = make("tr", "", { tabIndex: 0, title: found.label });
  row.append(...[found.label, found.score.toFixed(2), ...found.box.map(Math.round)].map((text) => make("td", text)));
  row.onpointerenter = row.onfocus = () => ((lit = found), draw());
  row.onpointerleave = row.onblur = () => ((lit = null), draw());
  return row;
}

function refresh() {
  $(".empty").hidden = Boolean(scene);
  $(".result").hidden = !scene;
  if (!scene) return;
  lit = null;
  const found = shown();
  $(".count").textContent = summary(found.length);
  $(".chips").replaceChildren(...scene.colors.flatMap(chip));
  $("tbody").replaceChildren(...found.map(tableRow));
  $(".rows").hidden = !found.length;
  draw();
}

watch("value", async () => {
  const next = props.value?.result && JSON.parse(JSON.stringify(props.value)); // a plain copy reads quicker
  $(".empty").textContent = props.value?.error ?? INVITATION;
  if (next && !(await stage.load(next.preview, next.result.width, next.result.height))) return;
  [scene, colors, cell] = [next, new Map(next?.colors), null];
  refresh();
});

addEventListener("gridbox", (event) => {
  view = event.detail;
  refresh();
});

stage.canvas.onpointermove = stage.canvas.onpointerdown = (event) => {
  const [[x, y], [width, height]] = [stage.point(event), cellSize()];
  cell = [y / height, x / width].map((at) => Math.min(Math.floor(at), scene.objectness.length - 1));
  draw();
};
stage.canvas.onpointerleave = (event) => {
  if (event.pointerType === "mouse") (cell = null), draw();
};

$(".save-json").onclick = () => {
  const text = JSON.stringify({ ...scene.result, detections: shown() }, null, 2);
  download("detections.json", new Blob([text], { type: "application/json" }));
};
$(".save-image").onclick = () => {
  const canvas = make("canvas");
  draw(canvas);
  canvas.toBlob((blob) => download("detections.jpg", blob), "image/jpeg", 0.92);
};
