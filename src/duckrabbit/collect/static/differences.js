/** On the last page of a pair study: the images that the two partners read differently. */

/** @import { Api } from "./api.js" */
/** @import { Differences, Words } from "./types.js" */
import { drawExactly } from "./pixels.js";
import { element, paragraphs } from "./screens.js";

const POLL_MS = 3000;
const SIDE_PX = 112;

/**
 * Return a section that fills itself in when the partner has finished.
 * @param {Words} words @param {Api} api @param {Differences} first
 */
export function differencesSection(words, api, first) {
  const section = element("section", { className: "differences", ariaLive: "polite" });
  const showMessage = (/** @type {string} */ text) =>
    section.replaceChildren(element("h2", {}, words.differences), ...paragraphs(text));

  /** @param {Differences | null | undefined} found */
  const showWhenReady = async (found) => {
    if (found?.waiting) showMessage(words.partner_busy);
    while (found?.waiting) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      if (!section.isConnected) return;
      const state = await api.session();
      found = state.state === "session" ? state.end?.differences : null;
    }
    if (!found) return section.remove();
    showMessage(words.differed.replace("{count}", `${found.count}`).replace("{of}", `${found.of}`));
    const list = section.appendChild(element("ul", {}));
    for (const { trial, mine, theirs } of found.images) {
      const image = await api.image(trial, 0);
      const scale = Math.floor((SIDE_PX * devicePixelRatio) / Math.max(image.width, image.height));
      const canvas = drawExactly(image, Math.max(1, scale));
      Object.assign(canvas, { className: "stimulus", role: "img", ariaLabel: words.image });
      list.append(
        element("li", {}, canvas, answerLine(words.you, mine), answerLine(words.partner, theirs)),
      );
    }
  };
  // The completion code and the debrief are on this page too, and an error here must not hide them.
  showWhenReady(first).catch(() => section.remove());
  return section;
}

/** @param {string} who @param {string} label */
function answerLine(who, label) {
  return element("p", {}, element("span", {}, who), element("bdi", {}, label));
}
