// A map of many shapes on a canvas, moved by mouse, fingers or keys.
//
// While it moves, the last picture is only shifted and scaled. A new one is drawn a few
// milliseconds at a time, so that no number of shapes holds up a frame.
"use strict";

class PropertyMap {
  #pointers = new Map();
  #tiles = new Map();
  #fullTiles = [];
  #outlines = null;
  #layers = [];
  #showsOutlines = true;

  // `baseMap` is the address of its tiles, or null. `onPick` is given the properties at a spot, the smallest first.
  constructor(canvas, baseMap, { onPick, onMissingTile }) {
    Object.assign(this, { canvas, baseMap, onPick, onMissingTile });
    this.#measure();
    this.#listen();
    new ResizeObserver(() => {
      // Paper has a size of its own.
      if (matchMedia("print").matches) return;
      this.#measure();
      this.#moved();
    }).observe(canvas);
    addEventListener("beforeprint", () => this.#drawForPaper());
  }

  get hasOutlines() {
    return this.#outlines !== null;
  }

  setOutlines(outlines) {
    if (this.hasOutlines) return;
    this.#outlines = outlines;
    if (this.view) this.#moved();
    else this.fitWhole();
  }

  // Each layer has shapes, a stroke, and a fill or the angle of its hatching. They are few enough to be drawn in every frame.
  setLayers(layers, showsOutlines) {
    this.#layers = layers;
    this.#showsOutlines = showsOutlines;
    this.#show();
  }

  fitWhole() {
    if (!this.hasOutlines) return;
    const { border, properties } = this.#outlines, drawn = border.rings.length ? [border] : properties;
    const box = [0, 1, 2, 3].map((i) => (
      drawn.reduce((edge, { box }) => (i < 2 ? Math.min : Math.max)(edge, box[i]), drawn[0].box[i])
    ));
    if (box.every(Number.isFinite)) this.fit(box);
  }

  // The view is the metres at the middle, and the pixels for a metre.
  fit(box, room = 1.08) {
    const metres = (i) => Math.max(box[i + 2] - box[i], 100) * room;
    const scale = Math.min(this.width / metres(0), this.height / metres(1));
    this.view = { x: (box[0] + box[2]) / 2, y: (box[1] + box[3]) / 2, scale };
    this.#moved();
  }

  zoom(factor, left = this.width / 2, top = this.height / 2) {
    if (!this.view) return;
    const [x, y] = this.#metresAt(left, top);
    const scale = Math.min(Math.max(this.view.scale * factor, 1e-4), 10);
    this.view = { x: x - (left - this.width / 2) / scale, y: y - (top - this.height / 2) / scale, scale };
    this.#moved();
  }

  #pan(right, down) {
    if (!this.view) return;
    const { x, y, scale } = this.view;
    this.view = { x: x - right / scale, y: y - down / scale, scale };
    this.#moved();
  }

  // Paper shows the chosen property, wherever the visitor has moved the map. The browser waits for no frame.
  #drawForPaper() {
    const chosen = this.#layers.find((layer) => layer.isChosen)?.shapes[0], { view } = this;
    if (!chosen?.rings.length) return;
    this.#measure(700, 330, 2);
    this.fit(chosen.box, 1.25);
    clearTimeout(this.timer);
    if (this.hasOutlines) this.#draw(Infinity);
    this.#render();
    addEventListener("afterprint", () => {
      this.view = view;
      this.#measure();
      this.#moved();
    }, { once: true });
  }

  #measure(width = this.canvas.clientWidth, height = this.canvas.clientHeight, density = Math.min(devicePixelRatio, 2)) {
    Object.assign(this, { width, height, density });
    this.canvas.width = this.width * this.density;
    this.canvas.height = this.height * this.density;
  }

  #metresAt(left, top) {
    const { x, y, scale } = this.view;
    return [x + (left - this.width / 2) / scale, y + (top - this.height / 2) / scale];
  }

  #pick(left, top) {
    if (!this.view || !this.hasOutlines) return;
    const [x, y] = this.#metresAt(left, top), reach = 6 / this.view.scale;
    const near = this.#outlines.properties.filter((shape) => shape.isNear(x, y, reach));
    const found = near.filter((shape) => shape.contains(x, y));
    // A line, or what is too small to hit, is taken by its box.
    const picked = found.length ? found : near.filter((it) => !it.hasArea || it.size < 2 * reach);
    this.onPick(picked.sort((a, b) => a.size - b.size));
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
        Home: () => this.fitWhole(),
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
    if (this.view && this.hasOutlines) this.timer = setTimeout(() => this.#draw(), this.picture ? 80 : 0);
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

  #draw(millisecondsAtOnce = 8) {
    const { view, width, height } = this, { border, properties: shapes } = this.#outlines;
    const image = dsp.element("canvas", { width: this.canvas.width, height: this.canvas.height });
    // With this, shapes are drawn when asked for, and not all at once when the picture is shown.
    const pen = image.getContext("2d", { willReadFrequently: true });
    const [[west, north], [east, south]] = [this.#metresAt(0, 0), this.#metresAt(width, height)];
    pen.scale(this.density, this.density);
    if (!this.baseMap) this.#paint(pen, border, "#fffdf5", "transparent", 1);
    // The fill lets through what lies beneath, so that overlaps show darker.
    Object.assign(pen, { fillStyle: this.baseMap ? "#2f917833" : "#2f917866", strokeStyle: "#17574bb0" });
    pen.lineWidth = Math.min(Math.max(view.scale * 40, 0.35), 1);
    let next = 0;
    const drawSome = () => {
      const until = performance.now() + millisecondsAtOnce;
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
      this.#paint(pen, border, "transparent", "#12384a", 1.5);
      this.picture = { image, west, north, east, south };
      this.canvas.dataset.drawn = shapes.length;
      this.#show();
    };
    drawSome();
  }

  #show() {
    if (this.view) this.frame ??= requestAnimationFrame(() => { this.frame = null; this.#render(); });
  }

  #render() {
    const pen = this.canvas.getContext("2d");
    pen.setTransform(this.density, 0, 0, this.density, 0, 0);
    pen.clearRect(0, 0, this.width, this.height);
    if (this.baseMap) this.#showTiles(pen);
    if (this.picture && this.#showsOutlines) this.#showImage(pen, this.picture);
    for (const { shapes, fill, stroke, dashes, hatching } of this.#layers) {
      const style = fill ?? this.#hatched(pen, stroke, hatching);
      for (const shape of shapes) this.#paint(pen, shape, style, stroke, 1.5, dashes);
    }
    // The chosen outline stays on top of what covers it.
    const chosen = this.#layers.find((layer) => layer.isChosen);
    if (chosen) this.#paint(pen, chosen.shapes[0], "transparent", chosen.stroke, 2.5);
    this.#showScale(pen);
    // The cross marks the coordinate in the corner, and what Enter chooses.
    const [arm, thickness] = this.canvas.matches(":focus-visible") ? [10, 2] : [5, 1];
    pen.fillRect(this.width / 2 - arm, (this.height - thickness) / 2, 2 * arm, thickness);
    pen.fillRect((this.width - thickness) / 2, this.height / 2 - arm, thickness, 2 * arm);
  }

  #hatched(pen, colour, degrees) {
    const stripe = dsp.element("canvas", { width: 1, height: 7 });
    Object.assign(stripe.getContext("2d"), { fillStyle: colour }).fillRect(0, 0, 1, 2);
    const pattern = pen.createPattern(stripe, "repeat");
    pattern.setTransform(new DOMMatrix().rotate(degrees));
    return pattern;
  }

  #showImage(pen, { image, west, north, east, south }) {
    const [x, y] = this.#metresAt(0, 0), { scale } = this.view;
    pen.drawImage(image, (west - x) * scale, (north - y) * scale, (east - west) * scale, (south - north) * scale);
  }

  #showTiles(pen) {
    const TILE_PIXELS = 256, DEEPEST = 18, world = 2 * Math.PI * mercator.RADIUS;
    const z = Math.max(0, Math.min(Math.round(Math.log2(world * this.view.scale / TILE_PIXELS)), DEEPEST));
    const count = 2 ** z, side = world / count;
    const tileAt = (left, top) => this.#metresAt(left, top).map((metres) => Math.floor(metres / side + count / 2));
    const [[firstX, firstY], [lastX, lastY]] = [tileAt(0, 0), tileAt(this.width, this.height)];
    const wanted = [];
    for (let y = Math.max(firstY, 0); y <= Math.min(lastY, count - 1); y++) {
      for (let x = firstX; x <= lastX; x++) {
        const image = this.#tile(dsp.fill(this.baseMap, { z, x: (x % count + count) % count, y }));
        const west = (x - count / 2) * side, north = (y - count / 2) * side;
        wanted.push({ image, west, north, east: west + side, south: north + side });
      }
    }
    // Until all have come, the last full set shows through.
    if (wanted.every(({ image }) => image.complete)) this.#fullTiles = wanted;
    for (const tile of new Set([...this.#fullTiles, ...wanted])) {
      if (tile.image.complete && tile.image.naturalWidth) this.#showImage(pen, tile);
    }
  }

  #tile(src) {
    if (!this.#tiles.has(src)) {
      this.#tiles.set(src, dsp.element("img", { src, onload: () => this.#show(), onerror: this.onMissingTile }));
    }
    return this.#tiles.get(src);
  }

  // It also gives the coordinate of the map's middle.
  #showScale(pen) {
    const middle = mercator.coordinate(this.view.x, this.view.y);
    const pixelsPerMetre = this.view.scale / Math.cos(middle[0] * Math.PI / 180);
    const most = 110 / pixelsPerMetre, power = 10 ** Math.floor(Math.log10(most));
    const metres = power * [5, 2, 1].find((digit) => digit * power <= most);
    const length = metres * pixelsPerMetre, bottom = this.height - 12, coordinate = `(+) ${dsp.coordinate(middle)}`;
    pen.font = "12px system-ui, sans-serif";
    const left = this.width - pen.measureText(coordinate).width - 14;
    pen.fillStyle = "#ffffffd0";
    pen.fillRect(8, bottom - 22, length + 12, 28);
    pen.fillRect(left - 6, bottom - 14, this.width - left - 2, 20);
    pen.fillStyle = "#16262e";
    pen.fillRect(14, bottom - 2, length, 2);
    pen.fillText(metres < 1000 ? dsp.amount(metres, "m") : dsp.amount(metres / 1000, "km"), 14, bottom - 7);
    pen.fillText(coordinate, left, bottom);
  }
}
