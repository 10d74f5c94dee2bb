// Reads outlines from TWKB into metres east and south of the first point that it sees.
"use strict";

class ShapeReader {
  static METRES_PER_DEGREE = 111195;

  // Gives rings or lines, each as x, y, x, y and so on, and the box around them.
  read(base64) {
    this.bytes = atob(base64 ?? "");
    this.at = 0;
    const shape = { rings: [], box: [Infinity, Infinity, -Infinity, -Infinity] };
    if (this.bytes) this.#geometry(shape);
    return shape;
  }

  #count() {
    let value = 0, byte;
    for (let factor = 1; byte === undefined || byte & 128; factor *= 128) {
      byte = this.bytes.charCodeAt(this.at++);
      value += (byte & 127) * factor;
    }
    return value;
  }

  #step() {
    const folded = this.#count();
    return folded % 2 ? -(folded + 1) / 2 : folded / 2;
  }

  #geometry(shape) {
    const header = this.bytes.charCodeAt(this.at++);
    const isEmpty = this.bytes.charCodeAt(this.at++) & 16;
    if (isEmpty) return;
    // The types are point, line and polygon, then several of each, and then a collection.
    const type = header & 15, unit = 10 ** -(header >> 5);
    this.x = this.y = 0;
    shape.hasArea ||= type === 3 || type === 6;
    for (let parts = type > 3 ? this.#count() : 1; parts--;) {
      if (type === 7) this.#geometry(shape);
      else if (type % 3 === 1) this.#ring(shape, 1, unit);
      else for (let rings = type % 3 ? 1 : this.#count(); rings--;) this.#ring(shape, this.#count(), unit);
    }
  }

  #ring({ rings, box }, points, unit) {
    const ring = new Float32Array(2 * points);
    for (let i = 0; i < ring.length; i += 2) {
      const longitude = (this.x += this.#step()) * unit, latitude = (this.y += this.#step()) * unit;
      this.origin ??= { longitude, latitude, narrowing: Math.cos(latitude * Math.PI / 180) };
      // The short way round, for a place that crosses 180 degrees.
      const east = (longitude - this.origin.longitude + 900) % 360 - 180;
      const x = ring[i] = east * this.origin.narrowing * ShapeReader.METRES_PER_DEGREE;
      const y = ring[i + 1] = (this.origin.latitude - latitude) * ShapeReader.METRES_PER_DEGREE;
      box[0] = Math.min(box[0], x);
      box[1] = Math.min(box[1], y);
      box[2] = Math.max(box[2], x);
      box[3] = Math.max(box[3], y);
    }
    rings.push(ring);
  }
}
