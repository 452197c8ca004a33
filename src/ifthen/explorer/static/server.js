// Speaking to the server. Every failure comes back as a reply with a `problem`.

const KEEPALIVE_CHARACTERS = 15_000; // browsers let 64 KiB outlive a page, in all

// A `lasting` request is finished even if the tab is closed, unless it is large.
export async function request(path, body = {}, { signal, lasting } = {}) {
  const sent = body instanceof Blob ? body : JSON.stringify(body);
  const options = { method: "POST", body: sent, signal };
  try {
    const keepalive = Boolean(lasting) && sent.length < KEEPALIVE_CHARACTERS;
    const response = await fetch(`api/${path}`, { ...options, keepalive }).catch((error) => (keepalive ? fetch(`api/${path}`, options) : Promise.reject(error)));
    const type = response.headers.get("content-type") ?? "";
    if (type.includes("json")) return await response.json();
    if (response.ok) return { blob: await response.blob(), notes: JSON.parse(response.headers.get("ifthen-notes")) };
    return { problem: { kind: "Error", message: await response.text() } };
  } catch {
    const hint = "Has `ifthen explore` been stopped? What you type now is not kept, but it can be downloaded.";
    return { problem: { kind: "Error", message: "The explorer does not answer.", hint } };
  }
}

const PATIENCE = 400; // ms that a newer request waits for the one under way, and before a panel fades
const REFINING_PAUSE = 80; // ms
const apartFromSliders = ({ sliders, effort, ...rest }) => JSON.stringify(rest);

// Keeps one panel up to date. Only one request is ever live, so a late reply cannot overwrite a newer one,
// and of those that pile up behind it during a drag, only the last is sent.
export class Channel {
  #live = null;
  #next = null;
  #timer;
  #fading;

  // `show(reply, body, isLatest)` paints a reply, and may return a request that would improve on it.
  constructor(job, show, panels) {
    Object.assign(this, { job, show, panels });
  }

  // With a `delay`, the request is sent only once that long has passed without another.
  ask(body, delay = 0) {
    this.#fading ??= setTimeout(() => this.#mark("slow"), PATIENCE);
    for (const panel of this.panels) panel.ariaBusy = true;
    if (delay) {
      this.#drop();
      this.#timer = setTimeout(() => this.#send(body), delay);
    } else if (this.#live) {
      if (!this.#next) this.#timer = setTimeout(() => this.#send(this.#next), PATIENCE);
      this.#next = body;
    } else {
      this.#send(body);
    }
  }

  cancel() {
    this.#drop();
    clearTimeout(this.#fading);
    this.#fading = null;
    this.#mark("");
  }

  #drop() {
    clearTimeout(this.#timer);
    this.#live?.abort();
    this.#live = this.#next = null;
  }

  #mark(state) {
    for (const panel of this.panels) {
      panel.dataset.state = state;
      panel.ariaBusy = Boolean(state);
    }
  }

  async #send(body) {
    this.#drop();
    const live = (this.#live = new AbortController());
    const reply = await request(this.job, body, { signal: live.signal });
    if (live !== this.#live) return;
    const next = this.#next;
    // A reply to an older position of a slider is a step on the way. Any other old reply would mislead.
    if (next && apartFromSliders(next) !== apartFromSliders(body)) return this.#send(next);
    this.cancel();
    const further = this.show(reply, body, !next);
    if (next) return this.ask(next);
    if (!further) return;
    // The first refinement waits, in case a slider is still moving.
    this.#timer = setTimeout(() => this.#send(further), further.effort === body.effort ? 0 : REFINING_PAUSE);
    this.#mark("refining");
  }
}
