/** The links at the foot of the page: to withdraw, and to continue on another device. */

/** @import { Session, Words } from "./types.js" */
import { actions, element, paragraphs } from "./screens.js";

const footer = /** @type {HTMLElement} */ (document.querySelector("footer"));

/**
 * @param {Words} words @param {Pick<Session, "resume" | "preview" | "end">} session
 * @param {() => void} withdraw
 */
export function showFooter(words, session, withdraw) {
  const elsewhere = new URL(location.pathname, location.origin);
  elsewhere.searchParams.set("resume", session.resume);
  const later = link(words.later, () => {
    const address = element("p", { className: "address", dir: "ltr" }, elsewhere.href);
    return confirm(words.later_link, [words.back], address);
  });
  const leave = link(words.withdraw, async () => {
    if ((await confirm(words.withdraw_question, [words.back, words.withdraw_confirm])) === 1)
      withdraw();
  });
  const badge = session.preview ? [element("span", { className: "badge" }, words.preview)] : [];
  footer.replaceChildren(...badge, ...(session.resume && !session.end ? [later] : []), leave);
}

/** @param {string} text @param {() => unknown} act */
function link(text, act) {
  const onclick = (/** @type {Event} */ event) => {
    event.preventDefault();
    act();
  };
  return element("a", { href: "#", onclick }, text);
}

/**
 * Ask in a dialog over the current screen. Escape counts as the first choice.
 * @param {string} text @param {string[]} choices @param {...Node} more @returns {Promise<number>}
 */
function confirm(text, choices, ...more) {
  return new Promise((resolve) => {
    const buttons = actions(choices, (index) => dialog.close(String(index)));
    const dialog = element("dialog", { ariaLabel: text }, ...paragraphs(text), ...more, buttons);
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(Number(dialog.returnValue));
    });
    document.body.append(dialog);
    dialog.showModal();
  });
}
