/**
 * The size of a pixel, from a card held to the screen, and the viewing distance, from the blind
 * spot: the "virtual chinrest" of Li, Joo, Yeatman and Reinecke (2020).
 */

/** @import { Calibration, Study } from "./types.js" */
import { nextFrame } from "./frames.js";
import { actions, ask, element, showText } from "./screens.js";

// The width of every bank card, by ISO/IEC 7810.
const CARD_MM = 85.6;
// The angle between the blind spot and the point of fixation, in radians.
const BLIND_SPOT = (13.5 * Math.PI) / 180;
const SWEEPS = 5;
const ATTEMPTS = 3;
const MM_A_SECOND = 35;
const NEAREST_MM = 200;
const FARTHEST_MM = 1200;

/** @param {Study} study @returns {Promise<Calibration | null>} */
export async function calibrate(study) {
  const { calibrate: wanted, distance_mm } = study.screen;
  if (wanted === "nothing") return null;
  const perMillimetre = (await cardWidth(study)) / CARD_MM;
  const measured = wanted === "distance" ? await viewingDistance(study, perMillimetre) : null;
  const px_per_mm = Math.round(perMillimetre * devicePixelRatio * 1000) / 1000;
  return { px_per_mm, distance_mm: measured ?? distance_mm ?? undefined };
}

/**
 * Let the participant match a shape to a card. Resolves with its width in CSS pixels.
 * @param {Study} study
 */
async function cardWidth({ title, words }) {
  const card = element("div", { className: "card" });
  const slider = document.createElement("input");
  Object.assign(slider, { type: "range", min: "150", max: "800", value: "320" });
  slider.ariaLabel = words.card_width;
  const resize = () => (card.style.width = `${slider.value}px`);
  slider.addEventListener("input", resize);
  resize();
  await ask(
    title,
    words.card,
    [words.next],
    slider,
    element("div", { className: "card-room" }, card),
  );
  return Number(slider.value);
}

/**
 * Measure the viewing distance in millimetres, or give null if it stays implausible.
 * @param {Study} study @param {number} perMillimetre CSS pixels to a millimetre.
 */
async function viewingDistance({ title, words }, perMillimetre) {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const text = attempt ? `${words.again}\n\n${words.blind_spot}` : words.blind_spot;
    await ask(title, text, [words.start]);
    const dot = element("div", { className: "dot" });
    const track = element(
      "div",
      { className: "track" },
      dot,
      element("div", { className: "square" }),
    );
    let vanished = false;
    const button = actions([words.vanished], () => (vanished = true));
    showText(title, text, track, button);
    button.querySelector("button")?.focus();
    const offsets = [];
    while (offsets.length < SWEEPS) {
      const start = await nextFrame();
      let offset = 0;
      for (vanished = false; !vanished;) {
        const travelled = (((await nextFrame()) - start) / 1000) * MM_A_SECOND * perMillimetre;
        offset = travelled % (track.clientWidth - 60);
        dot.style.translate = `${-offset}px`;
      }
      offsets.push(offset / perMillimetre);
    }
    const distance = offsets.sort((a, b) => a - b)[SWEEPS >> 1] / Math.tan(BLIND_SPOT);
    if (distance >= NEAREST_MM && distance <= FARTHEST_MM) return Math.round(distance);
  }
  return null;
}
