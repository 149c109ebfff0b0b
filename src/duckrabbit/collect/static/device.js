/** Describe the participant's device, and log changes of the focus and of full screen. */

/** @import { ScreenRules, Study } from "./types.js" */
import { ask, element } from "./screens.js";

// A touch screen whose shorter side is under this many CSS pixels counts as a phone.
const PHONE_PX = 600;
const BROWSERS = /** @type {const} */ ([
  ["Edge", /Edg\w*\/(\d+)/],
  ["Firefox", /(?:Firefox|FxiOS)\/(\d+)/],
  ["Chrome", /(?:Chrome|CriOS)\/(\d+)/],
  ["Safari", /Version\/(\d+).*Safari/],
]);

function isPhone() {
  return (
    matchMedia("(pointer: coarse)").matches && Math.min(screen.width, screen.height) < PHONE_PX
  );
}

/** Whether the study allows this device. @param {ScreenRules} rules */
export function deviceFits(rules) {
  const large = screen.width >= rules.min_width_px && screen.height >= rules.min_height_px;
  return large && (rules.phones || !isPhone());
}

/**
 * The `device` event. Of the user agent, only the browser's name and major version are kept, since
 * the whole text can identify a person.
 */
export function describeDevice() {
  const agent = navigator.userAgent;
  const known = BROWSERS.find(([, pattern]) => pattern.test(agent));
  return {
    type: "device",
    screen_width: Math.round(screen.width),
    screen_height: Math.round(screen.height),
    window_width: Math.round(innerWidth),
    window_height: Math.round(innerHeight),
    pixel_ratio: devicePixelRatio,
    phone: isPhone(),
    browser: known ? `${known[0]} ${agent.match(known[1])?.[1].slice(0, 4)}` : "other",
    automated: Boolean(navigator.webdriver) || agent.includes("Headless"),
  };
}

/** Logs when the participant leaves the window or full screen, and sets a trap for bots. */
export class FocusMonitor {
  /** The trial that is showing or due. */
  #trial = 0;
  #study;
  #focusLosses = 0;
  #away = false;
  #askForFullScreen;
  #listeners = new AbortController();

  /** @param {Study} study @param {(event: object) => void} log */
  constructor(study, log) {
    this.#study = study;
    this.#askForFullScreen = study.screen.fullscreen && Boolean(document.fullscreenEnabled);
    const logChange = (/** @type {string} */ change) =>
      log({ type: "focus", change, trial: this.#trial, at_ms: Math.round(performance.now()) });
    // A change of tab fires both `blur` and `visibilitychange`; a phone may fire only the second.
    const setAway = (/** @type {boolean} */ away) => {
      if (away === this.#away) return;
      this.#away = away;
      this.#focusLosses += Number(away);
      logChange(away ? "blur" : "focus");
    };
    const options = { signal: this.#listeners.signal };
    addEventListener("blur", () => setAway(true), options);
    addEventListener("focus", () => setAway(false), options);
    document.addEventListener("visibilitychange", () => setAway(document.hidden), options);
    const onFullScreenChange = () => {
      this.#askForFullScreen = study.screen.fullscreen && !document.fullscreenElement;
      logChange(document.fullscreenElement ? "fullscreen_enter" : "fullscreen_exit");
    };
    document.addEventListener("fullscreenchange", onFullScreenChange, options);

    // No person reaches this link, by eye, keyboard or screen reader. A bot that reads the page's
    // source may follow it.
    const hiddenLink = element(
      "a",
      { className: "lure", href: "#", tabIndex: -1, ariaHidden: "true" },
      "Skip ahead",
    );
    hiddenLink.addEventListener("click", (event) => {
      event.preventDefault();
      log({ type: "signal", signal: "hidden_control" });
    });
    document.body.append(hiddenLink);
    this.#listeners.signal.addEventListener("abort", () => hiddenLink.remove());
  }

  /**
   * Get ready for a trial. If the study wants full screen, ask for it at the start and each time
   * that it was left. Somebody who refuses can still go on.
   * @param {number} number
   */
  async prepareFor(number) {
    this.#trial = number;
    if (this.#askForFullScreen && !document.fullscreenElement) {
      this.#askForFullScreen = false;
      const { title, words } = this.#study;
      await ask(title, words.fullscreen, [words.resume]);
      await document.documentElement.requestFullscreen().catch(() => {});
    }
    this.#focusLosses = 0;
  }

  /** What to log with the trial's answer. */
  get report() {
    const fullscreen = this.#study.screen.fullscreen
      ? Boolean(document.fullscreenElement)
      : undefined;
    return { focus_lost: this.#focusLosses, fullscreen };
  }

  stop() {
    this.#listeners.abort();
    if (document.fullscreenElement) document.exitFullscreen().catch(() => {});
  }
}
