import { iou } from "./geometry.js";

/** As `Detections.nms` in Python: of `detections`, best first, drop each that overlaps a better one too much. */
export function nms(detections, overlap, acrossLabels) {
  if (overlap >= 1) return detections;
  const keptByLabel = new Map();
  return detections.filter(({ box, label }) => {
    const group = acrossLabels ? null : label;
    const kept = keptByLabel.get(group) ?? [];
    if (kept.some((better) => iou(box, better) > overlap)) return false;
    kept.push(box);
    keptByLabel.set(group, kept);
    return true;
  });
}
