// Pans and zooms the canvas. To pan is to scroll, so touch, wheels and focus work as they do anywhere.

const ZOOM = { least: 0.02, most: 2, readable: 0.7 };
const WHEEL_PER_DOUBLING = 300;
const DRAG_DISTANCE = 4;
const EDGE = 24;

/** Follow a pointer until it is released. `end` is told whether it was dragged, or only pressed. */
export function follow(down, { move, end, cancel }) {
  const listening = new AbortController();
  let isDragged = false;
  const on = (type, handle) => addEventListener(type, handle, { signal: listening.signal, capture: true });
  const finish = (handle) => (event) => {
    listening.abort();
    handle?.(event, isDragged);
  };
  on("pointermove", (event) => {
    isDragged ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > DRAG_DISTANCE;
    if (isDragged) move(event);
  });
  on("pointerup", finish(end));
  on("pointercancel", finish(cancel));
  on("keydown", (event) => event.key === "Escape" && finish(cancel)(event));
}

export class Viewport {
  #frame;
  #plane;
  #size = { width: 0, height: 0 };
  #scale = 1;
  #isAutomatic = true; // Until the reader chooses a zoom.

  constructor(frame, plane) {
    [this.#frame, this.#plane] = [frame, plane];
    frame.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    new ResizeObserver(() => this.resize(this.#size)).observe(frame, { box: "border-box" });
  }

  resize({ width, height }) {
    this.#size = { width, height };
    this.#apply(this.#isAutomatic ? Math.max(this.#fitting(), ZOOM.readable) : this.#scale);
  }

  fit() {
    this.#isAutomatic = this.#fitting() >= ZOOM.readable;
    this.#apply(this.#fitting());
  }

  zoom(factor, about = this.#centre()) {
    const before = this.pointAt(about);
    this.#isAutomatic = false;
    this.#apply(this.#scale * factor);
    const after = this.pointAt(about);
    this.#frame.scrollBy((before.x - after.x) * this.#scale, (before.y - after.y) * this.#scale);
  }

  /** Where on the plane a pointer is. */
  pointAt({ clientX, clientY }) {
    const { left, top } = this.#plane.getBoundingClientRect();
    return { x: (clientX - left) / this.#scale, y: (clientY - top) / this.#scale };
  }

  centreOn(x) {
    this.#frame.scrollLeft = x * this.#scale - this.#frame.clientWidth / 2;
  }

  /** Unlike scrollIntoView, this leaves the page where it is. */
  reveal(element) {
    const [inner, outer] = [element.getBoundingClientRect(), this.#frame.getBoundingClientRect()];
    const outside = (start, end) => Math.min(inner[start] - outer[start] - EDGE, 0) || Math.max(inner[end] - outer[end] + EDGE, 0);
    this.#frame.scrollBy(outside("left", "right"), outside("top", "bottom"));
  }

  /** So that an arrow can be dragged to a step that is out of sight. */
  scrollTowards({ clientX, clientY }) {
    const { left, right, top, bottom } = this.#frame.getBoundingClientRect();
    const push = (at, start, end) => (at < start + EDGE ? -EDGE : at > end - EDGE ? EDGE : 0) / 2;
    this.#frame.scrollBy(push(clientX, left, right), push(clientY, top, bottom));
  }

  pan(down, onPress) {
    const { scrollLeft, scrollTop } = this.#frame;
    follow(down, {
      move: ({ clientX, clientY }) => this.#frame.scrollTo(scrollLeft + down.clientX - clientX, scrollTop + down.clientY - clientY),
      end: (_, isDragged) => isDragged || onPress(),
    });
  }

  // A pinch on a touchpad arrives as a wheel with Ctrl.
  #wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoom(2 ** (-event.deltaY / WHEEL_PER_DOUBLING), event);
  }

  #centre() {
    const { left, top, width, height } = this.#frame.getBoundingClientRect();
    return { clientX: left + width / 2, clientY: top + height / 2 };
  }

  #fitting() {
    const { offsetWidth, offsetHeight } = this.#frame;
    return Math.min(1, (offsetWidth - 1) / this.#size.width, (offsetHeight - 1) / this.#size.height);
  }

  #apply(scale) {
    this.#scale = Math.min(Math.max(scale, ZOOM.least), ZOOM.most);
    const { width, height } = this.#size;
    Object.assign(this.#plane.style, { width: `${width}px`, height: `${height}px`, scale: this.#scale });
    Object.assign(this.#plane.parentElement.style, { width: `${width * this.#scale}px`, height: `${height * this.#scale}px` });
  }
}
