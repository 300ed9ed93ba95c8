// Asks a log's socket for what follows the last chunk seen. See webui/pages/sockets.py.

const PAUSE_BETWEEN_ASKS = 100;
const ANSWER_DEADLINE = 30_000;
const LONGEST_RETRY = 5000;

export class LogFeed {
  #url;
  #listener;
  #socket;
  #timer;
  #after = 0;
  #failures = 0;

  /** The listener has onAnswer(answer), onLost() and wantsMore(). */
  constructor(path, listener) {
    this.#url = location.origin.replace(/^http/, "ws") + path;
    this.#listener = listener;
    this.#connect();
  }

  close() {
    clearTimeout(this.#timer);
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
  }

  #connect() {
    this.#socket = new WebSocket(this.#url);
    this.#socket.onopen = () => this.#ask();
    this.#socket.onmessage = ({ data }) => this.#take(JSON.parse(data));
    this.#socket.onclose = () => this.#reconnect();
    this.#next(() => this.#reconnect(), ANSWER_DEADLINE);
  }

  #ask() {
    if (!this.#listener.wantsMore()) return this.#next(() => this.#ask(), PAUSE_BETWEEN_ASKS);
    this.#socket.send(JSON.stringify({ after: this.#after }));
    // A connection can die without closing.
    this.#next(() => this.#reconnect(), ANSWER_DEADLINE);
  }

  #take(answer) {
    this.#failures = 0;
    this.#after = answer.chunks.at(-1)?.seq ?? this.#after;
    this.#listener.onAnswer(answer);
    if (answer.state === "complete") this.close();
    else this.#next(() => this.#ask(), PAUSE_BETWEEN_ASKS);
  }

  #reconnect() {
    this.close();
    this.#listener.onLost();
    this.#next(() => this.#connect(), Math.min(LONGEST_RETRY, 250 * 2 ** this.#failures++));
  }

  #next(step, milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(step, milliseconds);
  }
}
