// A map of many shapes on a canvas, moved by mouse, fingers or keys.
//
// While it moves, the last picture is only shifted and scaled. A new one is drawn a few
// milliseconds at a time, so that no number of shapes holds up a frame.
"use strict";

class PropertyMap {
  chosen = null;
  overlapping = [];
  #pointers = new Map();

  // `onPick` is given the shapes at a spot, the smallest first.
  constructor(canvas, border, shapes, onPick) {
    Object.assign(this, { canvas, border, shapes, onPick });
    const drawn = border.rings.length ? [border] : shapes;
    this.whole = [0, 1, 2, 3].map((i) => (
      drawn.reduce((edge, { box }) => (i < 2 ? Math.min : Math.max)(edge, box[i]), drawn[0].box[i])
    ));
    this.#measure();
    this.fit(this.whole);
    this.#listen();
    new ResizeObserver(() => { this.#measure(); this.#moved(); }).observe(canvas);
  }

  // The view is the metres at the middle, and the pixels for a metre.
  fit(box, room = 1.08) {
    const metres = (i) => Math.max(box[i + 2] - box[i], 100) * room;
    const scale = Math.min(this.width / metres(0), this.height / metres(1));
    this.view = { x: (box[0] + box[2]) / 2, y: (box[1] + box[3]) / 2, scale };
    this.minScale ??= scale / 8;
    this.#moved();
  }

  zoom(factor, left = this.width / 2, top = this.height / 2) {
    const [x, y] = this.#metresAt(left, top);
    const scale = Math.min(Math.max(this.view.scale * factor, this.minScale), 10);
    this.view = { x: x - (left - this.width / 2) / scale, y: y - (top - this.height / 2) / scale, scale };
    this.#moved();
  }

  mark(chosen, overlapping = []) {
    Object.assign(this, { chosen, overlapping });
    this.#show();
  }

  #pan(right, down) {
    const { x, y, scale } = this.view;
    this.view = { x: x - right / scale, y: y - down / scale, scale };
    this.#moved();
  }

  #measure() {
    this.width = this.canvas.clientWidth;
    this.height = this.canvas.clientHeight;
    this.density = Math.min(devicePixelRatio, 2);
    this.canvas.width = this.width * this.density;
    this.canvas.height = this.height * this.density;
  }

  #metresAt(left, top) {
    const { x, y, scale } = this.view;
    return [x + (left - this.width / 2) / scale, y + (top - this.height / 2) / scale];
  }

  #pick(left, top) {
    const [x, y] = this.#metresAt(left, top), reach = 6 / this.view.scale;
    const near = this.shapes.filter(({ box }) => (
      x > box[0] - reach && x < box[2] + reach && y > box[1] - reach && y < box[3] + reach
    ));
    const size = ({ box }) => box[2] - box[0] + box[3] - box[1];
    // A line, or what is too small to hit, is taken by its box.
    const found = near.filter((shape) => shape.hasArea && contains(shape, x, y));
    this.onPick((found.length ? found : near.filter((it) => !it.hasArea || size(it) < 2 * reach)).sort((a, b) => size(a) - size(b)));
  }

  #listen() {
    const { canvas } = this, pointers = this.#pointers;
    let travelled = 0;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      travelled = pointers.size ? Infinity : 0;
      pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    };
    canvas.onpointermove = (event) => {
      const from = pointers.get(event.pointerId), to = [event.offsetX, event.offsetY];
      if (!from) return;
      const other = [...pointers.values()].find((at) => at !== from);
      const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
      travelled += apart(from, to);
      pointers.set(event.pointerId, to);
      if (other) this.zoom(apart(to, other) / apart(from, other) || 1, ...other);
      else this.#pan(to[0] - from[0], to[1] - from[1]);
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => {
      const wasDown = pointers.delete(event.pointerId);
      if (wasDown && event.type === "pointerup" && travelled < 8) this.#pick(event.offsetX, event.offsetY);
    };
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.zoom(2 ** (-pixels / 300), event.offsetX, event.offsetY);
    }, { passive: false });
    canvas.onkeydown = (event) => {
      const step = event.shiftKey ? 10 : 50;
      const act = {
        ArrowLeft: () => this.#pan(step, 0),
        ArrowRight: () => this.#pan(-step, 0),
        ArrowUp: () => this.#pan(0, step),
        ArrowDown: () => this.#pan(0, -step),
        "+": () => this.zoom(2),
        "=": () => this.zoom(2),
        "-": () => this.zoom(0.5),
        Home: () => this.fit(this.whole),
        Enter: () => this.#pick(this.width / 2, this.height / 2),
      }[event.key];
      if (act && !(event.ctrlKey || event.metaKey || event.altKey)) {
        event.preventDefault();
        act();
      }
    };
    canvas.onfocus = canvas.onblur = () => this.#show();
  }

  #moved() {
    this.#show();
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.#draw(), this.picture ? 80 : 0);
  }

  #trace(pen, { rings }, { x, y, scale } = this.view) {
    const left = this.width / 2 - x * scale, top = this.height / 2 - y * scale;
    pen.beginPath();
    for (const ring of rings) {
      pen.moveTo(left + ring[0] * scale, top + ring[1] * scale);
      for (let i = 2; i < ring.length; i += 2) pen.lineTo(left + ring[i] * scale, top + ring[i + 1] * scale);
      if (ring.length === 2) pen.rect(left + ring[0] * scale - 2, top + ring[1] * scale - 2, 4, 4);
    }
  }

  #paint(pen, shape, fillStyle, strokeStyle, lineWidth, dashes = []) {
    Object.assign(pen, { fillStyle, strokeStyle, lineWidth, lineJoin: "round" }).setLineDash(dashes);
    this.#trace(pen, shape);
    if (shape.hasArea) pen.fill("evenodd");
    pen.stroke();
  }

  #draw() {
    const { view, width, height, shapes } = this;
    const image = dsp.element("canvas", { width: this.canvas.width, height: this.canvas.height });
    // With this, shapes are drawn when asked for, and not all at once when the picture is shown.
    const pen = image.getContext("2d", { willReadFrequently: true });
    const [[west, north], [east, south]] = [this.#metresAt(0, 0), this.#metresAt(width, height)];
    pen.scale(this.density, this.density);
    this.#paint(pen, this.border, "#fffdf5", "transparent", 1);
    // The fill lets through what lies beneath, so that overlaps show darker.
    Object.assign(pen, { fillStyle: "#2f917866", strokeStyle: "#17574bb0" });
    pen.lineWidth = Math.min(Math.max(view.scale * 40, 0.35), 1);
    let next = 0;
    const drawSome = () => {
      const until = performance.now() + 8;
      for (let drawn = 0; next < shapes.length; next++) {
        const { box } = shapes[next];
        if (box[2] < west || box[0] > east || box[3] < north || box[1] > south) continue;
        if (++drawn % 100 === 0 && pen.getImageData(0, 0, 1, 1) && performance.now() > until) {
          this.timer = setTimeout(drawSome);
          return;
        }
        this.#trace(pen, shapes[next]);
        if (shapes[next].hasArea) pen.fill("evenodd");
        pen.stroke();
      }
      this.#paint(pen, this.border, "transparent", "#12384a", 1.5);
      this.picture = { image, west, north, east, south };
      this.canvas.dataset.drawn = shapes.length;
      this.#show();
    };
    drawSome();
  }

  #show() {
    this.frame ??= requestAnimationFrame(() => {
      const pen = this.canvas.getContext("2d"), { width, height, view: { scale } } = this;
      this.frame = null;
      pen.setTransform(this.density, 0, 0, this.density, 0, 0);
      pen.clearRect(0, 0, width, height);
      if (this.picture) {
        const { image, west, north, east, south } = this.picture, [x, y] = this.#metresAt(0, 0);
        pen.drawImage(image, (west - x) * scale, (north - y) * scale, (east - west) * scale, (south - north) * scale);
      }
      for (const shape of this.overlapping) this.#paint(pen, shape, "#5b47c722", "#3b2a96", 1.5, [5, 3]);
      if (this.chosen) this.#paint(pen, this.chosen, "#f5b63fb8", "#16262e", 2.5);
      this.#showScale(pen);
      if (this.canvas.matches(":focus-visible")) {
        pen.fillRect(width / 2 - 10, height / 2 - 1, 20, 2);
        pen.fillRect(width / 2 - 1, height / 2 - 10, 2, 20);
      }
    });
  }

  #showScale(pen) {
    const most = 110 / this.view.scale, power = 10 ** Math.floor(Math.log10(most));
    const metres = power * [5, 2, 1].find((digit) => digit * power <= most);
    const length = metres * this.view.scale, bottom = this.height - 12;
    pen.fillStyle = "#ffffffd0";
    pen.fillRect(8, bottom - 22, length + 12, 28);
    pen.fillStyle = "#16262e";
    pen.fillRect(14, bottom - 2, length, 2);
    pen.font = "12px system-ui, sans-serif";
    pen.fillText(metres < 1000 ? dsp.amount(metres, "m") : dsp.amount(metres / 1000, "km"), 14, bottom - 7);
  }
}

// Whether a ray from the spot crosses the rings an odd number of times.
function contains({ rings }, x, y) {
  let isInside = false;
  for (const ring of rings) {
    for (let i = 0, j = ring.length - 2; i < ring.length; j = i, i += 2) {
      const [ax, ay, bx, by] = [ring[i], ring[i + 1], ring[j], ring[j + 1]];
      if (ay > y !== by > y && x < ax + (bx - ax) * (y - ay) / (by - ay)) isInside = !isInside;
    }
  }
  return isInside;
}
