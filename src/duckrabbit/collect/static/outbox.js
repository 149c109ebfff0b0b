/** Answers and events wait here, across reloads, until the server has committed them. */

/** @import { Api } from "./api.js" */
/** @import { LocalStore } from "./local_store.js" */
/** @import { Answer } from "./types.js" */
import { RefusedError } from "./api.js";

const inOrder = new Intl.Collator("en", { numeric: true }).compare;

export class Outbox {
  #api;
  #store;
  /** @type {Promise<void>} */
  #sending = Promise.resolve();

  /**
   * @param {Api} api
   * @param {LocalStore} store Each request has its own key, so tabs never overwrite each other.
   */
  constructor(api, store) {
    this.#api = api;
    this.#store = store;
  }

  get holdsAnswers() {
    return [...this.#store.all().keys()].some(isAnswer);
  }

  /** @param {() => void} listener Called when this participant answers in another tab. */
  onAnswerElsewhere(listener) {
    this.#store.onPutElsewhere((path) => isAnswer(path) && listener());
  }

  /** Keep an answer and start sending it. @param {number} number @param {Answer} answer */
  addAnswer(number, answer) {
    return this.#add(`trials/${number}/answer`, answer);
  }

  /** @param {string} key @param {object} event */
  addEvent(key, event) {
    return this.#add(`events/${key}`, event);
  }

  /** Resolves once the server holds everything that was added so far. */
  flush() {
    this.#sending = this.#sending.then(() => this.#sendAll());
    return this.#sending;
  }

  clear() {
    this.#store.clear();
  }

  /** @param {string} path @param {object} body */
  #add(path, body) {
    if (!this.#store.all().has(path)) this.#store.put(path, JSON.stringify(body));
    return this.flush();
  }

  async #sendAll() {
    for (const [path, body] of [...this.#store.all()].sort(([a], [b]) => inOrder(a, b))) {
      try {
        await this.#api.store(path, body);
      } catch (error) {
        if (!(error instanceof RefusedError) || error.status !== 422) throw error;
        // The server would always refuse it, which would block the rest. After a reload, its trial
        // is shown again.
        this.#store.remove(path);
        if (isAnswer(path)) throw error;
      }
      this.#store.remove(path);
    }
  }
}

/** @param {string} path */
function isAnswer(path) {
  return path.startsWith("trials/");
}
