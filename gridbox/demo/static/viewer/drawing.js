// Boxes and captions, in the canvas's pixels. A caption goes where it hides nothing, or is left out.
import { area, clamp, sharedArea } from "./geometry.js";

const HEIGHT = 18;
const PADDING = 5;
const MAX_CAPTIONS = 60;
const MAX_LETTERS = 24;
const MAX_COVERED = 0.12; // of any box's area

export function drawBox(pen, box, color, { width = 2, dashed = false, wash = 0 } = {}) {
  const [x0, y0, x1, y1] = box.map(Math.round); // a line between two pixels would blur
  const shape = [x0, y0, x1 - x0, y1 - y0];
  pen.save();
  // A dark edge keeps the line visible on a photo of its own colour.
  Object.assign(pen, { strokeStyle: "rgb(0 0 0 / 0.35)", lineWidth: width + 1.5 });
  pen.setLineDash(dashed ? [7, 5] : []);
  pen.strokeRect(...shape);
  Object.assign(pen, { strokeStyle: color, fillStyle: color, lineWidth: width });
  pen.strokeRect(...shape);
  pen.globalAlpha *= wash;
  if (wash) pen.fillRect(...shape);
  pen.restore();
}

/** `items` are `{box, text, color, always}`, the most important first. */
export function drawCaptions(pen, items, bounds) {
  const inView = items.filter(({ box }) => sharedArea(box, bounds) > 0);
  const placed = [];
  for (const { box, text, color, always } of inView.slice(0, MAX_CAPTIONS)) {
    const places = placesBy(box, captionWidth(pen, text), bounds);
    const isFree = (place) =>
      placed.every((other) => !sharedArea(place, other)) &&
      inView.every((other) => sharedArea(place, other.box) <= MAX_COVERED * area(other.box));
    const place = places.find(isFree) ?? (always && places[0]);
    if (!place) continue;
    placed.push(place);
    drawCaption(pen, text, place, color);
  }
}

export function drawCaptionAt(pen, text, [x, y], color, bounds) {
  const width = captionWidth(pen, text);
  drawCaption(pen, text, within(bounds, x - width / 2, y - HEIGHT / 2, width), color);
}

export function shortened(label) {
  const letters = [...label];
  return letters.length > MAX_LETTERS ? `${letters.slice(0, MAX_LETTERS - 1).join("")}…` : label;
}

function captionWidth(pen, text) {
  pen.font = "600 12px system-ui, sans-serif";
  return pen.measureText(text).width + 2 * PADDING;
}

/** Above the box, then inside its top, then below it; at its left end, then at its right. */
function placesBy([x0, y0, x1, y1], width, bounds) {
  return [y0 - HEIGHT, y0, y1].flatMap((y) =>
    [x0 - 1, x1 + 1 - width].map((x) => within(bounds, x, y, width)),
  );
}

function within([left, top, right, bottom], x, y, width) {
  const [x0, y0] = [clamp(x, left, right - width), clamp(y, top, bottom - HEIGHT)];
  return [x0, y0, x0 + width, y0 + HEIGHT];
}

function drawCaption(pen, text, [x0, y0, x1], { fill, ink }) {
  pen.fillStyle = fill;
  pen.beginPath();
  pen.roundRect(x0, y0, x1 - x0, HEIGHT, 3);
  pen.fill();
  Object.assign(pen, { fillStyle: ink, textBaseline: "middle" });
  pen.fillText(text, x0 + PADDING, y0 + HEIGHT / 2 + 1);
}
