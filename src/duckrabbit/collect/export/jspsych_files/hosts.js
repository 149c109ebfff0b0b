/** Loading jsPsych, and handing the data to whatever hosts the experiment. */

const SOURCES = [
  "node_modules/jspsych/dist/index.browser.js",
  "https://unpkg.com/jspsych@8.2.1/dist/index.browser.js",
];
const globals = /** @type {any} */ (window);

/** @param {string} src @returns {Promise<boolean>} Whether the script loaded. */
function loadScript(src) {
  return new Promise((resolve) => {
    const handlers = { onload: () => resolve(true), onerror: () => resolve(false) };
    document.head.append(Object.assign(document.createElement("script"), { src, ...handlers }));
  });
}

/** Resolves with jsPsych's module, once it and the host are ready. */
export async function loadLibraries() {
  for (const source of SOURCES) if (!globals.jsPsychModule) await loadScript(source);
  if (!globals.jsPsychModule) throw new Error("jsPsych could not be loaded.");
  if (location.pathname.includes("/publix/") && !globals.jatos) await loadScript("jatos.js");
  if (globals.jatos) await new Promise((resolve) => globals.jatos.onLoad(resolve));
  return globals.jsPsychModule;
}

/** @returns {Record<string, string>} The parameters of the link by which the participant came. */
export function linkParameters() {
  return (
    globals.jatos?.urlQueryParameters ?? Object.fromEntries(new URLSearchParams(location.search))
  );
}

/**
 * Choose a trial list: by `?list=N`, or else by JATOS's worker id, or else at random.
 * @param {number} count How many lists there are.
 */
export function chooseList(count) {
  const given = [linkParameters().list, globals.jatos?.workerId].find((text) => /^\d+$/.test(text));
  return given === undefined ? Math.floor(Math.random() * count) : Number(given) % count;
}

/**
 * On Pavlovia, add its plugin's first and last trials, which open the session and save the data.
 * @param {object[]} timeline
 */
export function withHostTrials(timeline) {
  const type = globals.jsPsychPavlovia;
  return type ? [{ type, command: "init" }, ...timeline, { type, command: "finish" }] : timeline;
}

/**
 * Send the data so far to JATOS. A failure does no harm, since the next call sends them all again.
 * @param {any} data
 */
export function saveSoFar(data) {
  Promise.resolve(globals.jatos?.submitResultData(data.json())).catch(() => {});
}

/** Resolves once the host has the data. @param {any} data @param {string} participant */
export async function save(data, participant) {
  if (globals.jatos) {
    await globals.jatos.submitResultData(data.json());
    // Before JATOS 3.9.7, this function and the one in `discard` had other names.
    await (globals.jatos.endStudyWithoutRedirect ?? globals.jatos.endStudyAjax)();
  } else if (!globals.jsPsychPavlovia) {
    data.localSave("csv", `${participant}.csv`);
  }
}

/** Ask JATOS to delete what it has been sent. Other hosts get nothing before the end. */
export async function discard() {
  await (globals.jatos?.abortStudyWithoutRedirect ?? globals.jatos?.abortStudyAjax)?.();
}
