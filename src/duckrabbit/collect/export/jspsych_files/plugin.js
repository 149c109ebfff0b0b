/** jsPsych plugins that show duckrabbit's screens, and write rows of its trial table. */

/** @import { Answer, Trial } from "./types.js" */
import { showIn } from "./screens.js";

/**
 * @typedef {object} Entry One trial of a file in lists/.
 * @property {Trial} shown What the trial screen displays.
 * @property {string[]} files The paths of its images.
 * @property {string[]} options The id of each option, in the order shown.
 * @property {string[]} questions The names of its rows, if it has several.
 * @property {Record<string, any>} columns Its columns in the trial table, other than the answer.
 */

/**
 * Make a jsPsych plugin that runs its parameter `act`, which draws and resolves with the data.
 * @param {string} name @param {any} types jsPsych's ParameterType.
 */
export function pluginNamed(name, types) {
  return class {
    static info = {
      name,
      version: "1.0.0",
      parameters: { act: { type: types.FUNCTION } },
      data: {},
    };

    /** @param {HTMLElement} display @param {{act: () => Promise<object | void>}} trial */
    async trial(display, { act }) {
      showIn(display);
      return (await act()) ?? {};
    }
  };
}

/**
 * The trial table's rows for an answer, with ids in place of the buttons' positions.
 * @param {Entry} entry @param {Answer} answer @param {string} participant
 */
export function rowsOf(
  { options, questions, columns },
  { choices, texts, ...logged },
  participant,
) {
  const responses = texts ?? choices?.map((place) => options[place]) ?? [];
  const known = Object.entries(logged).filter(([, value]) => value !== undefined);
  const shared = {
    duckrabbit: 1,
    participant,
    kind: "human",
    ...columns,
    ...Object.fromEntries(known),
  };
  return (questions.length ? questions : [null]).map((question, index) => ({
    ...shared,
    ...(question && { question }),
    response: responses[index] ?? "",
  }));
}

/**
 * The rules that a participant breaks, in the words of `duckrabbit export`.
 * @param {Record<string, any>[]} answers The first row of each. @param {number} total
 * @param {Record<string, any>} rules
 */
export function exclusionReason(answers, total, rules) {
  const reasons = [];
  if (rules.incomplete && answers.length < total) {
    reasons.push(`incomplete: answered ${answers.length} of ${total} trials`);
  }
  const catches = answers.filter((row) => row.catch);
  const wrong = catches.filter((row) => row.response !== row.true_label).length;
  if (wrong > (rules.catch_errors_above ?? Infinity)) {
    reasons.push(`failed ${wrong} of ${catches.length} catch trials`);
  }
  const times = answers.flatMap((row) => (row.practice ? [] : [row.rt_ms])).sort((a, b) => a - b);
  const averages = {
    median: (times[(times.length - 1) >> 1] + times[times.length >> 1]) / 2,
    mean: times.reduce((sum, time) => sum + time, 0) / times.length,
  };
  for (const [name, typical] of Object.entries(averages)) {
    const limit = rules[`${name}_rt_below_ms`];
    if (typical < (limit ?? 0)) {
      reasons.push(`${name} response time ${Number(typical.toPrecision(6))} ms, under ${limit} ms`);
    }
  }
  return reasons.join("; ");
}
