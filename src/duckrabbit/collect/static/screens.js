/** The pages of text. Whatever the study file says is set as text, never as HTML. */

/** @import { Study, Trial, Words } from "./types.js" */

// A repeated click this soon after a change of screen is the second half of a double click.
export const DOUBLE_CLICK_MS = 250;
let frozen = false;
let screen = /** @type {HTMLElement} */ (document.getElementById("screen"));

/**
 * Make an element with these properties and children. A string child is always set as text.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {...(Node | string)} children
 */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Give the document the study's title, language and direction. @param {Study} study */
export function applyLanguageAndTitle({ title, words }) {
  document.title = title;
  document.documentElement.lang = words.language;
  document.documentElement.dir = words.direction;
}

/** From now on, show everything within `node`. @param {HTMLElement} node */
export function showIn(node) {
  screen = node;
}

/** Replace the screen, and move the focus to its heading. @param {...Node} content */
export function show(...content) {
  if (frozen) return;
  screen.replaceChildren(...content);
  screen.querySelector("h1")?.focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** Keep the current screen, even if a trial that is still running would replace it. */
export function freeze(on = true) {
  frozen = on;
}

/** @param {string} text An empty line starts a paragraph. */
export function paragraphs(text) {
  const parts = text.trim().split(/\n\s*\n/);
  return parts.map((part) => element("p", { dir: "auto" }, part));
}

/** @param {string} title @param {string} text @param {...Node} more */
export function showText(title, text, ...more) {
  const heading = element("h1", { tabIndex: -1, dir: "auto" }, title);
  show(element("div", { className: "text-page" }, heading, ...paragraphs(text), ...more));
}

/**
 * A row of buttons. The first is highlighted, as the usual way to continue.
 * @param {string[]} choices @param {(index: number) => void} onChoice
 */
export function actions(choices, onChoice) {
  const made = performance.now();
  const buttons = choices.map((choice, index) => {
    const onclick = (/** @type {MouseEvent} */ event) => {
      if (event.detail < 2 || event.timeStamp > made + DOUBLE_CLICK_MS) onChoice(index);
    };
    return element("button", { className: index ? "" : "primary", onclick }, choice);
  });
  return element("div", { className: "actions" }, ...buttons);
}

/**
 * Show a text and wait for a button.
 * @param {string} title @param {string} text @param {string[]} choices @param {...Node} more
 * @returns {Promise<number>} The index of the choice.
 */
export function ask(title, text, choices, ...more) {
  return new Promise((resolve) => showText(title, text, ...more, actions(choices, resolve)));
}

/** The text of the pause before a trial. @param {Study} study @param {Trial} trial */
export function pauseText({ words, parts }, trial) {
  const own = parts[trial.part].instructions;
  const texts = {
    practice: [own, words.practice_first],
    main: [words.practice_over],
    block: [words.next_block, own],
    break: [words.rest],
  };
  return trial.pause ? texts[trial.pause].filter(Boolean).join("\n\n") : "";
}

/**
 * The instructions, for somebody about to take `trial`.
 * @param {Study} study @param {Trial} trial
 */
export function openingText({ instructions, words, parts }, trial) {
  const practice = trial.practice
    ? words.practice_first
    : trial.pause === "main" && words.practice_over;
  return [instructions, parts[trial.part].instructions, practice].filter(Boolean).join("\n\n");
}

/** A list of terms with values, where they have one. @param {[string, string | null][]} facts */
export function factList(facts) {
  const entries = facts.flatMap(([term, fact]) =>
    fact ? [element("dt", {}, term), element("dd", {}, element("bdi", {}, fact))] : [],
  );
  return element("dl", {}, ...entries);
}

/**
 * What follows the thanks on the end page.
 * @param {Words} words @param {{debrief: string | null, code: string | null}} end
 * @param {string} participant
 */
export function endPageParts(words, { debrief, code }, participant) {
  const facts = factList([
    [words.completion_code, code],
    [words.participant, participant],
  ]);
  return [...(debrief ? [element("h2", {}, words.debrief), ...paragraphs(debrief)] : []), facts];
}

/** @param {string | null} text A line at the edge of the window; null hides it. */
export function notify(text) {
  const notice = /** @type {HTMLElement} */ (document.getElementById("notice"));
  notice.textContent = text;
  notice.hidden = text === null;
}
