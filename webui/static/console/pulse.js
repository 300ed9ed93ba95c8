// Listens to the project's pulse. See webui/pages/dashboards/change_socket.py.

const LONGEST_SILENCE = 15_000; // A connection can die without closing.
const LONGEST_RETRY = 15_000;
const SIGNED_OUT = 4401;

export class Pulse {
  isHeard = false;
  #path;
  #onChange;
  #socket;
  #timer;
  #last;
  #failures = 0;

  /** Calls onChange() when something has happened, or may have happened unheard. */
  constructor(path, onChange) {
    this.#path = path;
    this.#onChange = onChange;
  }

  listen() {
    this.stop();
    this.#socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}${this.#path}`);
    this.#socket.onmessage = ({ data }) => this.#hear(data);
    this.#socket.onclose = ({ code }) => this.#lose(code);
    this.#next(() => this.#lose(), LONGEST_SILENCE);
  }

  stop() {
    clearTimeout(this.#timer);
    this.isHeard = false;
    this.#last = undefined;
    if (!this.#socket) return;
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }

  #hear(pulse) {
    this.isHeard = true;
    this.#failures = 0;
    this.#next(() => this.#lose(), LONGEST_SILENCE);
    if (pulse !== this.#last) this.#onChange();
    this.#last = pulse;
  }

  #lose(code) {
    this.stop();
    this.#onChange();
    if (code === SIGNED_OUT) return;
    this.#next(() => this.listen(), Math.min(LONGEST_RETRY, 1000 * 2 ** this.#failures++));
  }

  #next(step, milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(step, milliseconds);
  }
}
