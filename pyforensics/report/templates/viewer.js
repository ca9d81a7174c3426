const ZOOM_STEP = 1.5;
const MAX_SCALE = 16; // screen pixels for one of the photo
const MAX_STACK_SIDE = 200_000; // browsers stop drawing far larger elements
const PAN_STEP = 60;
const MIN_DRAG = 8;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Zoom, pan and layers for one result. `onBox` receives a chosen box as [x, y, width, height], in photo pixels. */
class Viewer {
  #pointers = new Map();
  #anchor = null; // where a selection began
  #scale = 0;
  #fitScale = 0;
  #left = 0;
  #top = 0;

  constructor(result, onBox) {
    this.root = result.querySelector(".viewer");
    this.viewport = this.root.querySelector(".viewport");
    this.stack = this.root.querySelector(".stack");
    this.selection = this.root.querySelector(".selection");
    this.width = Number(this.root.dataset.width);
    this.height = Number(this.root.dataset.height);
    this.onBox = onBox;
    this.root.classList.add("movable");
    this.#connectLayers(result);
    this.#connectButtons();
    this.#connectGestures();
    this.#resize();
    this.observer = new ResizeObserver(() => requestAnimationFrame(() => this.#resize()));
    this.observer.observe(this.root);
  }

  close() {
    this.observer.disconnect();
  }

  #control(name) {
    return this.root.querySelector(`[name=${name}]`);
  }

  #connectLayers(result) {
    const layer = this.root.querySelector(".layer");
    const maps = new Map([...result.querySelectorAll("[data-layer]")].map((map) => [map.dataset.layer, map.src]));
    const update = () => {
      const chosen = this.#control("layer").value;
      const opacity = this.#control("opacity").valueAsNumber;
      if (layer.dataset.layer !== chosen) {
        layer.dataset.layer = chosen;
        layer.src = maps.get(chosen);
      }
      layer.style.opacity = opacity;
      for (const box of this.root.querySelectorAll("[type=checkbox]")) {
        for (const mark of this.stack.querySelectorAll(`.${box.name}`)) {
          mark.toggleAttribute("hidden", !box.checked || opacity === 0);
        }
      }
    };
    this.root.addEventListener("input", update);
    update();
  }

  #connectButtons() {
    const actions = {
      in: () => this.#zoom(ZOOM_STEP),
      out: () => this.#zoom(1 / ZOOM_STEP),
      fit: () => this.#zoom(0),
      actual: () => this.#zoom(1 / this.#scale),
      select: () => this.#setSelecting(!this.#isSelecting),
      visible: () => this.#choose([0, 0], [this.viewport.clientWidth, this.viewport.clientHeight]),
    };
    for (const [name, action] of Object.entries(actions)) {
      this.#control(name)?.addEventListener("click", action);
    }
    const keys = {
      "+": actions.in,
      "=": actions.in,
      "-": actions.out,
      0: actions.fit,
      1: actions.actual,
      ArrowLeft: () => this.#pan(PAN_STEP, 0),
      ArrowRight: () => this.#pan(-PAN_STEP, 0),
      ArrowUp: () => this.#pan(0, PAN_STEP),
      ArrowDown: () => this.#pan(0, -PAN_STEP),
      Escape: () => this.#setSelecting(false),
    };
    this.viewport.addEventListener("keydown", (event) => {
      if (event.key in keys && !event.ctrlKey && !event.metaKey && !event.altKey) {
        event.preventDefault();
        keys[event.key]();
      }
    });
  }

  #connectGestures() {
    const on = (type, listener) => this.viewport.addEventListener(type, listener, { passive: false });
    on("wheel", (event) => {
      // Until the photo is clicked, the wheel scrolls the page. A trackpad's pinch comes with ctrlKey.
      if (event.ctrlKey || document.activeElement === this.viewport) {
        event.preventDefault();
        this.#zoom(ZOOM_STEP ** clamp(-event.deltaY / 100, -1, 1), this.#point(event));
      }
    });
    on("dblclick", (event) => this.#zoom(2, this.#point(event)));
    on("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.viewport.setPointerCapture(event.pointerId);
      this.#pointers.set(event.pointerId, this.#point(event));
      this.#anchor = this.#isSelecting ? this.#point(event) : null;
    });
    on("pointermove", (event) => this.#drag(event));
    on("pointerup", (event) => {
      const [anchor, point] = [this.#anchor, this.#point(event)];
      if (anchor && anchor.every((value, axis) => Math.abs(value - point[axis]) >= MIN_DRAG)) {
        this.#choose(anchor, point);
      }
    });
    on("lostpointercapture", (event) => {
      this.#pointers.delete(event.pointerId);
      this.#anchor = null;
      this.selection.hidden = true;
    });
  }

  #point(event) {
    const { left, top } = this.viewport.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  #drag(event) {
    const last = this.#pointers.get(event.pointerId);
    if (!last) return;
    const point = this.#point(event);
    const other = [...this.#pointers.values()].find((position) => position !== last);
    this.#pointers.set(event.pointerId, point);
    if (this.#anchor) {
      this.#showSelection(this.#anchor, point);
    } else if (other) {
      const span = ([x, y]) => Math.max(Math.hypot(x - other[0], y - other[1]), 1);
      this.#zoom(span(point) / span(last), other);
    } else {
      this.#pan(point[0] - last[0], point[1] - last[1]);
    }
  }

  get #isSelecting() {
    return this.viewport.classList.contains("selecting");
  }

  #setSelecting(on) {
    this.viewport.classList.toggle("selecting", on);
    this.#control("select")?.setAttribute("aria-pressed", on);
    this.#anchor = null;
    this.selection.hidden = true;
  }

  #showSelection([x1, y1], [x2, y2]) {
    this.selection.hidden = false;
    Object.assign(this.selection.style, {
      left: `${Math.min(x1, x2)}px`,
      top: `${Math.min(y1, y2)}px`,
      width: `${Math.abs(x2 - x1)}px`,
      height: `${Math.abs(y2 - y1)}px`,
    });
  }

  #choose(from, to) {
    const span = (axis, offset, side) => {
      const ends = [from[axis], to[axis]].map((value) => Math.round(clamp((value - offset) / this.#scale, 0, side)));
      return [Math.min(...ends), Math.abs(ends[1] - ends[0])];
    };
    const [x, width] = span(0, this.#left, this.width);
    const [y, height] = span(1, this.#top, this.height);
    this.#setSelecting(false);
    if (width && height) this.onBox([x, y, width, height]);
  }

  #resize() {
    const room = this.viewport.clientWidth;
    if (!room) return;
    const wasFitted = this.#scale === this.#fitScale;
    const height = Math.ceil(clamp((room * this.height) / this.width, 120, 0.75 * innerHeight));
    this.viewport.style.height = `${height}px`;
    this.#fitScale = Math.min(room / this.width, height / this.height, MAX_SCALE);
    if (wasFitted) this.#scale = this.#fitScale;
    this.#zoom(1);
  }

  /** The photo's point under `fixed` stays where it is. */
  #zoom(factor, fixed = [this.viewport.clientWidth / 2, this.viewport.clientHeight / 2]) {
    const maxScale = Math.min(MAX_SCALE, MAX_STACK_SIDE / Math.max(this.width, this.height));
    const minScale = factor ? Math.min(this.#fitScale, 1) : this.#fitScale;
    const scale = clamp(this.#scale * factor, minScale, maxScale);
    const growth = scale / this.#scale - 1;
    this.#scale = scale;
    this.stack.style.width = `${this.width * scale}px`;
    this.stack.style.height = `${this.height * scale}px`;
    this.viewport.classList.toggle("zoomed", scale > this.#fitScale);
    this.viewport.classList.toggle("enlarged", scale >= 3);
    this.#pan((this.#left - fixed[0]) * growth, (this.#top - fixed[1]) * growth);
  }

  #pan(across, down) {
    const placed = (offset, spare) => (spare > 0 ? spare / 2 : clamp(offset, spare, 0));
    this.#left = placed(this.#left + across, this.viewport.clientWidth - this.width * this.#scale);
    this.#top = placed(this.#top + down, this.viewport.clientHeight - this.height * this.#scale);
    this.stack.style.translate = `${this.#left}px ${this.#top}px`;
  }
}
