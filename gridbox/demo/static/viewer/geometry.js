// A box is [x0, y0, x1, y1], and a point [x, y].

export const clamp = (value, lowest, highest) => Math.max(lowest, Math.min(highest, value));

export const area = ([x0, y0, x1, y1]) => Math.max(0, x1 - x0) * Math.max(0, y1 - y0);

export const contains = ([x0, y0, x1, y1], [x, y]) => x0 <= x && x <= x1 && y0 <= y && y <= y1;

export function sharedArea(a, b) {
  return area([Math.max(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.min(a[3], b[3])]);
}

export function iou(a, b) {
  const shared = sharedArea(a, b);
  return shared / (area(a) + area(b) - shared);
}
