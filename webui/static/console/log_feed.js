// Puts one question at a time to a log's socket, until it is answered. See webui/pages/runs/sockets.py.

import { atOwnShard } from "./shard.js";

const ANSWER_DEADLINE = 30_000;
const LONGEST_RETRY = 5000;

// At the end of a live log, a fragment comes with all the lines of its chunk.
function byLine(fragment) {
  let [chunk, offset] = fragment.start;
  return fragment.text.match(/[^\n]*\n|[^\n]+/g).map((text, index) => {
    const start = [chunk, offset];
    offset += [...text].length; // The server counts code points.
    return { ...fragment, line: fragment.line + index, start, text };
  });
}

export class LogFeed {
  /** The question that awaits its answer, if one does. */
  question = null;

  #url;
  #listener;
  #socket = null;
  #timer;
  #asked = 0;
  #failures = 0;

  /** The listener has onAnswer(question, answer) and onTrouble(kind). */
  constructor(path, listener) {
    this.#url = location.origin.replace(/^http/, "ws") + atOwnShard(path);
    this.#listener = listener;
  }

  /** An earlier question that is still open gets no answer. */
  ask(question) {
    this.question = { ...question, id: ++this.#asked };
    if (this.#socket?.readyState === WebSocket.OPEN) this.#send();
    else if (!this.#socket) this.#connect();
  }

  close() {
    clearTimeout(this.#timer);
    if (!this.#socket) return;
    this.#socket.onopen = this.#socket.onmessage = this.#socket.onclose = null;
    this.#socket.close();
    this.#socket = null;
  }

  #connect() {
    this.#socket = new WebSocket(this.#url);
    this.#socket.onopen = () => this.#send();
    this.#socket.onmessage = ({ data }) => this.#take(JSON.parse(data));
    this.#socket.onclose = () => (this.question ? this.#reconnect() : this.close());
    this.#next(() => this.#reconnect(), ANSWER_DEADLINE);
  }

  #send() {
    this.#socket.send(JSON.stringify(this.question));
    // A connection can die without closing.
    this.#next(() => this.#reconnect(), ANSWER_DEADLINE);
  }

  #take(answer) {
    const question = this.question;
    if (answer.id !== question?.id) return;
    this.#failures = 0;
    if (answer.state === "outage") {
      this.#listener.onTrouble("outage");
      return this.#send();
    }
    clearTimeout(this.#timer);
    this.question = null;
    answer.fragments &&= answer.fragments.flatMap(byLine);
    this.#listener.onAnswer(question, answer);
  }

  #reconnect() {
    this.close();
    this.#listener.onTrouble("lost");
    this.#next(() => this.#connect(), Math.min(LONGEST_RETRY, 250 * 2 ** this.#failures++));
  }

  #next(step, milliseconds) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(step, milliseconds);
  }
}
