// The network's grid: each cell's objectness, and the box that one cell predicts. A cell is [row, column].
import { drawBox, drawCaptionAt } from "./drawing.js";

const WHITE = { fill: "#fff", ink: "#111" };

export function drawGrid(pen, frame, { objectness }, strength) {
  const [left, top, right, bottom] = frame.onCanvas([0, 0, frame.width, frame.height]);
  const [width, height] = [(right - left) / objectness.length, (bottom - top) / objectness.length];
  pen.fillStyle = `rgb(0 0 0 / ${0.4 * strength})`;
  pen.fillRect(left, top, right - left, bottom - top);
  for (const [row, values] of objectness.entries()) {
    for (const [column, value] of values.entries()) {
      pen.fillStyle = `rgb(255 235 0 / ${strength * value})`;
      pen.fillRect(left + column * width, top + row * height, width, height);
    }
  }
  pen.fillStyle = `rgb(255 255 255 / ${0.45 * strength})`;
  for (let line = 1; line < objectness.length; line++) {
    pen.fillRect(left, top + line * height, right - left, 1);
    pen.fillRect(left + line * width, top, 1, bottom - top);
  }
}

export function drawCell(pen, frame, scene, cell) {
  const { outline, center, box, sides } = measure(scene, cell);
  drawBox(pen, frame.onCanvas(outline), WHITE.fill);
  drawBox(pen, frame.onCanvas(box), WHITE.fill, { dashed: true });
  for (const { end } of sides) drawBox(pen, frame.onCanvas([...center, ...end]), WHITE.fill, { width: 1 });
  for (const { name, end, cells } of sides) {
    drawCaptionAt(pen, `${name[0]} ${cells}`, frame.onCanvas(end), WHITE, frame.visible);
  }
}

export function describeCell(scene, [row, column]) {
  const distances = measure(scene, [row, column]).sides.map(({ name, cells }) => `${name} ${cells}`);
  const objectness = scene.objectness[row][column].toFixed(2);
  return `Row ${row}, column ${column}: objectness ${objectness}. Its box, in cells: ${distances.join(", ")}.`;
}

function measure(scene, [row, column]) {
  const [width, height] = [scene.width, scene.height].map((side) => side / scene.objectness.length);
  const [x, y] = [(column + 0.5) * width, (row + 0.5) * height];
  const box = scene.cellBoxes[row][column];
  const sides = [
    ["left", [box[0], y], (x - box[0]) / width],
    ["top", [x, box[1]], (y - box[1]) / height],
    ["right", [box[2], y], (box[2] - x) / width],
    ["bottom", [x, box[3]], (box[3] - y) / height],
  ].map(([name, end, cells]) => ({ name, end, cells: cells.toFixed(1) }));
  return {
    outline: [x - width / 2, y - height / 2, x + width / 2, y + height / 2],
    center: [x, y],
    box,
    sides,
  };
}
