// Labels take these in turn, so that the few in one picture are as far apart as they can be.
const PALETTE = [
  ["#f2b134", "#111"],
  ["#2a6fd6", "#fff"],
  ["#d6383f", "#fff"],
  ["#3cb878", "#111"],
  ["#8a4fd3", "#fff"],
  ["#4cc7dd", "#111"],
  ["#ee8fc0", "#111"],
  ["#ea7a2c", "#111"],
  ["#b4cf55", "#111"],
  ["#8a5f41", "#fff"],
  ["#12786f", "#fff"],
  ["#b9c0cc", "#111"],
];

/** Return the colour of the label at `index`, and the ink that can be read on it. */
export function colorAt(index) {
  const [fill, ink] = PALETTE[Math.max(0, index) % PALETTE.length];
  return { fill, ink };
}
