// Listens to the project's change token. See webui/pages/dashboards/change_socket.py.

const LONGEST_SILENCE = 15_000; // A connection can die without closing.
const LONGEST_RETRY = 15_000;
const SIGNED_OUT = 4401;

export class ChangeSocket {
  isConnected = false;
  #path;
  #onChange;
  #socket;
  #timer;
  #last;
  #failures = 0;

  /** Calls onChange() when something has happened, or may have been missed. */
  constructor(path, onChange) {
    this.#path = path;
    this.#onChange = onChange;
  }

  listen() {
    this.stop();
    this.#socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}${this.#path}`);
    this.#socket.onmessage = ({ data }) => this.#receive(data);
    this.#socket.onclose = ({ code }) => this.#reconnect(code);
    this.#next(() => this.#reconnect(), LONGEST_SILENCE);
  }

  stop() {
    clearTimeout(this.#timer);
    this.isConnected = false;
    this.#last = undefined;
    if (!this.#socket) return;
    this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }

  #receive(token) {
    this.isConnected = true;
    this.#failures = 0;
    this.#next(() => this.#reconnect(), LONGEST_SILENCE);
    if (token !== this.#last) this.#onChange();
    this.#last = token;
  }

  #reconnect(code) {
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
