// Shared by the components. Users' text goes through textContent or a canvas, never through HTML.
const $ = (selector) => element.querySelector(selector);

function make(tag, text = "", properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

function download(name, blob) {
  const link = make("a", "", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

// A picture on a canvas, drawn on in the pixels of the full-size photo.
class Stage {
  constructor(canvas, redraw) {
    this.canvas = canvas;
    new ResizeObserver(() => this.picture && redraw()).observe(canvas.parentElement);
  }

  // Resolves to false if a later picture was asked for meanwhile.
  async load(url, width, height) {
    const picture = (this.wanted = Object.assign(new Image(), { src: url }));
    await picture.decode();
    if (this.wanted !== picture) return false;
    Object.assign(this, { picture, width, height });
    return true;
  }

  // Draw the picture to fit the page or, on another canvas, at its own size.
  begin(canvas = this.canvas) {
    const { picture, width, height } = this;
    const onPage = canvas === this.canvas;
    const room = Math.min(canvas.parentElement?.clientWidth || 600, (0.72 * innerHeight * width) / height);
    const shown = onPage ? room : Math.min(picture.width, 900);
    canvas.width = onPage ? Math.round(shown * devicePixelRatio) : picture.width;
    canvas.height = Math.max(1, Math.round((canvas.width * height) / width));
    canvas.style.width = `${shown}px`;
    this.unit = width / shown; // photo pixels to one pixel of the page
    this.pen = canvas.getContext("2d");
    this.pen.scale(canvas.width / width, canvas.height / height);
    this.pen.drawImage(picture, 0, 0, width, height);
    return this.pen;
  }

  box([x0, y0, x1, y1], color, thickness = 2) {
    Object.assign(this.pen, { strokeStyle: color, lineWidth: thickness * this.unit });
    this.pen.strokeRect(x0, y0, x1 - x0, y1 - y0);
  }

  caption(text, x, y, color, centered = false) {
    const { pen, unit } = this;
    pen.font = `600 ${12 * unit}px system-ui, sans-serif`;
    const width = pen.measureText(text).width + 8 * unit;
    const height = 17 * unit;
    x = Math.max(0, Math.min(centered ? x - width / 2 : x - unit, this.width - width));
    y = Math.max(0, Math.min(y - (centered ? height / 2 : height), this.height - height));
    pen.fillStyle = color;
    pen.fillRect(x, y, width, height);
    Object.assign(pen, { fillStyle: "#111", textBaseline: "middle" });
    pen.fillText(text, x + 4 * unit, y + height / 2 + unit);
  }

  point(event) {
    const frame = this.canvas.getBoundingClientRect();
    const share = (value) => Math.max(0, Math.min(1, value));
    return [
      share((event.clientX - frame.left) / frame.width) * this.width,
      share((event.clientY - frame.top) / frame.height) * this.height,
    ];
  }
}

function shortened(label) {
  const letters = [...label];
  return letters.length > 24 ? `${letters.slice(0, 23).join("")}…` : label;
}
