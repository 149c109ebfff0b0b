/**
 * A group of buttons that can be chosen by pointer, by a key of their own, or by moving the focus.
 */

import { DOUBLE_CLICK_MS, element } from "./screens.js";

/**
 * @typedef {{name: string, content: (Node | string)[], forbidden?: boolean, key?: string}} Option
 * @typedef {{position: number, input: string, time: number}} Choice
 */

// Letters that are typed closer together than this spell one name.
const TYPING_MS = 900;

/** The value for the `input` column: which device an event came from. @param {Event} event */
export function inputOf(event) {
  if (!event.isTrusted) return "script";
  // Enter or Space on a focused button is a click without a click count.
  if (!(event instanceof MouseEvent) || !event.detail) return "keyboard";
  return /** @type {PointerEvent} */ (event).pointerType || "mouse";
}

export class Chooser {
  /** @type {HTMLButtonElement[]} */
  buttons;
  node;
  #options;
  #keys;
  #typed = { text: "", time: 0 };
  /**
   * Set only while an answer is due.
   * @type {((position: number, event: UIEvent) => void) | null}
   */
  #onChoice = null;

  /** @param {Option[]} options @param {string} className */
  constructor(options, className) {
    this.#options = options;
    this.#keys = keysOf(options);
    this.buttons = options.map(({ name, content, forbidden }, position) => {
      const button = element(
        "button",
        { ariaLabel: name, disabled: Boolean(forbidden) },
        ...content,
      );
      const key = this.#keys[position];
      if (key) button.ariaKeyShortcuts = key;
      if (key && key !== name.toLowerCase()) button.dataset.key = key.toUpperCase();
      button.addEventListener("click", (event) => {
        // A button that kept the focus after a click would mark one answer on every later trial.
        if (event.detail) button.blur();
        this.#onChoice?.(position, event);
      });
      return button;
    });
    this.node = element(
      "div",
      { className: `options ${className}`, role: "group" },
      ...this.buttons,
    );
  }

  /**
   * Wait for a button. Events can be handled late, so one from before `since` is ignored.
   * @param {number} since @param {AbortSignal} signal Gives up waiting.
   * @returns {Promise<Choice>}
   */
  choice(since, signal) {
    for (const button of this.buttons) button.classList.remove("chosen");
    signal.addEventListener("abort", () => (this.#onChoice = null));
    return new Promise((resolve) => {
      this.#onChoice = (position, event) => {
        if (event.timeStamp < since + (event.detail > 1 ? DOUBLE_CLICK_MS : 0)) return;
        this.#onChoice = null;
        this.buttons[position].classList.add("chosen");
        resolve({ position, input: inputOf(event), time: event.timeStamp });
      };
    });
  }

  /** Handle a key press anywhere on the page. @param {KeyboardEvent} event */
  press(event) {
    if (event.key.startsWith("Arrow")) return this.#focusByArrow(event);
    // A key that is held down must not answer trial after trial.
    if (event.repeat) return event.key === "Enter" ? event.preventDefault() : undefined;
    // On some layouts the digit row types other characters, so fall back on the key's position.
    const typed = [event.key.toLowerCase(), event.code.match(/^(?:Digit|Numpad)(\d)$/)?.[1]];
    for (const key of typed) {
      const position = key ? this.#keys.indexOf(key) : -1;
      if (position >= 0)
        return this.buttons[position].disabled ? undefined : this.#onChoice?.(position, event);
    }
    if (event.key.length === 1) this.#focusByTyping(event);
  }

  /**
   * Among many labels, typing the start of one moves the focus to it.
   * @param {KeyboardEvent} event
   */
  #focusByTyping(event) {
    const prefix = event.timeStamp - this.#typed.time < TYPING_MS ? this.#typed.text : "";
    if (event.key === " " && !prefix) return;
    event.preventDefault();
    const text = prefix + event.key.toLowerCase();
    this.#typed = { text, time: event.timeStamp };
    const matches = this.#options.filter(
      (o) => !o.forbidden && o.name.toLowerCase().startsWith(text),
    );
    const [shortest] = matches.sort((a, b) => a.name.length - b.name.length);
    this.buttons[this.#options.indexOf(shortest)]?.focus();
  }

  /** Move the focus to the nearest button in the arrow's direction. @param {KeyboardEvent} event */
  #focusByArrow(event) {
    event.preventDefault();
    const enabled = this.buttons.filter((button) => !button.disabled);
    const current = enabled.find((button) => button === document.activeElement);
    const across = event.key === "ArrowLeft" || event.key === "ArrowRight";
    const back = event.key === "ArrowLeft" || event.key === "ArrowUp";
    if (across || !current) {
      const mirrored = across && getComputedStyle(this.node).direction === "rtl";
      const step = back === mirrored ? 1 : -1;
      const from = current ? enabled.indexOf(current) : Math.min(0, -step);
      return enabled.at((from + step) % enabled.length)?.focus();
    }
    const here = current.getBoundingClientRect();
    const distances = enabled.map((button) => {
      const { x, y } = button.getBoundingClientRect();
      const ahead = back ? here.y - y : y - here.y;
      return ahead > 1 ? 100 * ahead + Math.abs(x - here.x) : Infinity;
    });
    const nearest = Math.min(...distances);
    if (nearest < Infinity) enabled[distances.indexOf(nearest)].focus();
  }
}

/**
 * The key that presses each option, or "" for none. A name of one character is its own key, and up
 * to nine longer ones are numbered.
 * @param {Option[]} options
 */
function keysOf(options) {
  const own = options.map(({ name, key }) => key ?? ownKey(name));
  if (own.every(Boolean) && new Set(own).size === own.length) return own;
  if (options.length <= 9 && !own.some((key) => /\d/.test(key))) {
    return options.map((_, position) => String(position + 1));
  }
  // Typing must be able to spell "10" without stopping at "1".
  const names = options.map(({ name }) => name.toLowerCase());
  return own.map((key) => (names.filter((name) => name.startsWith(key)).length === 1 ? key : ""));
}

/**
 * The key of a one-character name. For a digit of any script, it is 0 to 9.
 * @param {string} name
 */
function ownKey(name) {
  if ([...name].length !== 1) return "";
  const isDigit = (/** @type {number} */ code) => /\p{Nd}/u.test(String.fromCodePoint(code));
  const code = name.codePointAt(0) ?? 0;
  let zero = code;
  while (isDigit(zero) && isDigit(zero - 1)) zero--;
  return isDigit(code) ? String((code - zero) % 10) : name.toLowerCase();
}
