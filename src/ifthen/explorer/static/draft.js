// What the user has done to one model. The server keeps it on disk, so it depends on neither tab nor port.

import { request } from "./server.js";

const WRITER = crypto.randomUUID(); // this tab, until it is reloaded
const CONTROLS_PAUSE = 250; // ms without a move before the controls are kept
const HISTORY_CHARACTERS = 2 ** 20;
const OPTIONS = { compare: "", search: "", page: 0, against: "", band: true, why: "", antecedent: "", consequent: "", other: false, unfolded: [] };
let serial = 0;

export class Draft {
  #controls = "";
  #timer;
  #writing = null;
  #again = false;
  failure = null; // why the text could not be kept
  signature = ""; // of its file, when that was last looked at
  onkept = () => {};

  // `sliders` and `switches` map a name to [its value, what the text said of it when it was moved].
  // `pinned` maps the name of a file in the text to the upload that was given for it.
  constructor(opened) {
    this.rebind(opened);
    // Each tab keeps its own controls through a reload. A new tab starts from those last moved in any.
    const controls = JSON.parse(attempt(() => sessionStorage.getItem(opened.key)) || opened.controls || "{}");
    Object.assign(this, { text: opened.text, original: opened.original, history: () => opened.history });
    this.pinned = new Map([...JSON.parse(opened.pinned), ...opened.own]);
    this.sliders = new Map(controls.sliders);
    this.switches = new Map(controls.switches);
    this.options = { ...OPTIONS, ...controls.options };
    this.#controls = this.#spelledControls();
  }

  rebind({ key, title, version, stem, place, savesInPlace }) {
    Object.assign(this, { key, title, version, stem, place, savesInPlace });
    this.#controls = "";
  }

  get kind() {
    return this.key.match(/^[a-z]+/)[0];
  }

  get writing() {
    return this.#writing;
  }

  scene(more = {}) {
    const { key, text, options } = this;
    return { key, text, pinned: [...this.pinned], sliders: [...this.sliders], switches: [...this.switches], ...options, ...more };
  }

  // Sends the text at once, or as soon as the last has arrived.
  keepText() {
    this.#again = true;
    this.#writing ??= (async () => {
      while (this.#again) await this.#write();
      this.#writing = null;
    })();
    return this.#writing;
  }

  keepControls() {
    const controls = this.#spelledControls();
    if (controls === this.#controls) return;
    this.#controls = controls;
    attempt(() => sessionStorage.setItem(this.key, controls));
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#writeControls(), CONTROLS_PAUSE);
  }

  // For a tab that is closing: sends whatever is still waiting.
  flush() {
    if (this.#again) this.#write();
    if (this.#timer) this.#writeControls();
  }

  async forget() {
    await this.#writing;
    clearTimeout(this.#timer);
    attempt(() => sessionStorage.removeItem(this.key));
    return request("forget", { key: this.key, base: this.version });
  }

  async #write() {
    this.#again = false;
    const { key, title, original, text, version } = this;
    const steps = this.history();
    const history = steps.length < HISTORY_CHARACTERS ? steps : "";
    const body = { key, title, original, text, history, pinned: [...this.pinned], base: version, writer: WRITER, serial: ++serial };
    const reply = await request("keep", body, { lasting: true });
    this.failure = reply.problem ?? null;
    if (!reply.problem) Object.assign(this, { key: reply.key, version: reply.version });
    if (this.key !== key) this.#controls = ""; // so that they are kept for the copy too
    this.onkept(this.key !== key);
  }

  #writeControls() {
    clearTimeout(this.#timer);
    this.#timer = null;
    request("controls", { key: this.key, controls: this.#controls }, { lasting: true });
  }

  #spelledControls() {
    return JSON.stringify({ sliders: [...this.sliders], switches: [...this.switches], options: this.options });
  }
}

// The browser's storage may be full, or turned off.
function attempt(action) {
  try {
    return action();
  } catch {
    return null;
  }
}
