/** Time brief displays by counting the screen's refreshes, whose rate is measured, not assumed. */

const ENOUGH_INTERVALS = 20;
const KEPT_INTERVALS = 60;

/**
 * Resolves with the frame's time. What changes next is painted in that frame.
 * @returns {Promise<number>}
 */
export function nextFrame() {
  return new Promise((resolve) => requestAnimationFrame(resolve));
}

export class FrameClock {
  /** @type {number[]} */
  #intervals = [];

  /** Milliseconds between refreshes. Only the latest count, as the window may change screens. */
  get period() {
    const sorted = [...this.#intervals].sort((a, b) => a - b);
    const median = sorted[sorted.length >> 1];
    // Browsers round their clocks, so the intervals near the median are averaged.
    const ordinary = sorted.filter((interval) => Math.abs(interval - median) <= median / 4);
    return ordinary.reduce((sum, interval) => sum + interval) / ordinary.length;
  }

  /** Measure the period, for at least `duration`. @param {number} duration In milliseconds. */
  async measure(duration) {
    const start = await nextFrame();
    let last = start;
    while (last - start < duration || this.#intervals.length < ENOUGH_INTERVALS) {
      const now = await nextFrame();
      if (now > last) this.#intervals = [...this.#intervals.slice(1 - KEPT_INTERVALS), now - last];
      last = now;
    }
  }

  /**
   * Hold what the frame at `start` shows for the whole number of refreshes nearest to `duration`.
   * Resolves within the frame that is to replace it. A refresh that the browser misses still
   * counts.
   * @param {number} start @param {number} duration
   */
  async hold(start, duration) {
    const period = this.period;
    const wanted = Math.max(1, Math.round(duration / period));
    for (let drawn = 1; ; drawn++) {
      const end = await nextFrame();
      const frames = Math.round((end - start) / period);
      if (frames >= wanted) return { end, frames, late: Math.max(0, frames - drawn) };
    }
  }
}
