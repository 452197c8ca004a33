// The panels. Each asks the server what to show for the draft.
// The HTML in a reply is the server's own, in which all of the user's text is escaped.

import { resetControls, showControls } from "./controls.js";
import { $, caption, patch, rebuild } from "./dom.js";
import * as editor from "./editor.js";
import { showProblems } from "./problems.js";
import { Channel } from "./server.js";
import { session } from "./session.js";
import { markInvalid, showSliders } from "./sliders.js";

const TYPING_PAUSE = 180; // ms
const SLIDING_PAUSE = 120; // ms for which the slower panels leave the processor to the picture
const WIDE = 480; // px: a wider picture gets a row of its own
const NO_POSTERIOR = '<p class="caption">There is no posterior. The reason is below the model.</p>';

const plain = (job) => new Channel(job, (reply) => fill(job, reply), [$(`#${job}`)]);
const channels = {
  view: new Channel("view", showView, [$("#beliefs"), $("#answers"), $("#learned")]),
  curves: new Channel("curves", showCurves, [$("#curves")]),
  claims: new Channel("claims", showClaims, [$("#claims")]),
  names: new Channel("names", showNames, []),
  inferences: plain("inferences"),
  why: plain("why"),
  changes: plain("changes"),
};
let claimsAsked = "";
let waiting = [];
let overflowTimer;

export const remedies = { compromise: () => setSwitch("compromise", true) };

// Brings every panel up to date; after typing, once it pauses. Resolves when the answers are on the page.
export function refresh(typed = false) {
  const { draft, view } = session;
  draft.keepControls();
  channels.view.ask(draft.scene(), typed ? TYPING_PAUSE : 0);
  if (!typed && view?.text === draft.text) askCurves();
  else if (view) view.text = null;
  return new Promise((resolve) => waiting.push(resolve));
}

export function move(values, typed = false) {
  for (const [name, value] of values) {
    const slider = session.view.sliders.find((own) => own.name === name);
    if (slider) session.draft.sliders.set(name, [String(value), slider.written]);
  }
  refresh(typed);
}

export function setSwitch(name, value) {
  session.draft.switches.set(name, [value, session.view.switches.find((own) => own.name === name).written]);
  refresh();
}

export function choose(options, typed = false) {
  Object.assign(session.draft.options, options);
  return refresh(typed);
}

// For a model that has only just been opened.
export function restart() {
  Object.assign(session, { view: null, watched: { files: [], missing: [], stamp: null }, names: { variables: [], defined: [] } });
  claimsAsked = "";
  for (const channel of Object.values(channels)) channel.cancel();
  for (const panel of document.querySelectorAll("section")) fill(panel.id, {});
  rebuild($("#sliders"), null, () => []);
  showProblems([], remedies);
  resetControls();
  $("main").scrollTop = 0;
  return refresh();
}

function fill(panel, { html = "", caption: text = "", problem }) {
  patch($(`#${panel} .content`), html);
  const below = $(`#${panel} > .caption, #${panel} .heading > .caption`);
  if (below) caption(below, text, problem);
  $(`#${panel}`).dispatchEvent(new Event("filled"));
  clearTimeout(overflowTimer);
  overflowTimer = setTimeout(reachOverflow, SLIDING_PAUSE);
}

// The keyboard can scroll only what it can focus.
function reachOverflow() {
  for (const box of document.querySelectorAll(".content, #problem")) {
    if (box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight) box.tabIndex = 0;
    else box.removeAttribute("tabindex");
    box.classList.toggle("overflowing", box.scrollWidth > box.clientWidth);
  }
}
addEventListener("resize", reachOverflow);

function blank(panel, text) {
  channels[panel].cancel();
  fill(panel, { caption: text });
}

function showView(reply, scene, current) {
  if (reply.files) session.watched = { files: reply.files, missing: reply.missing, stamp: reply.stamp };
  if (current) for (const resolve of waiting.splice(0)) resolve();
  $("main").classList.toggle("stale", !reply.sliders);
  markInvalid(reply.problem?.slider);
  if (!reply.sliders) {
    // A value that was kept with the draft, and that has no box yet to be mended in.
    if (!session.view && session.draft.sliders.delete(reply.problem.slider)) return void refresh();
    if (session.view) session.view.text = null;
    showProblems([reply.problem], remedies);
    claimsAsked = "";
    for (const [job, channel] of Object.entries(channels)) if (job !== "view") channel.cancel();
    return;
  }
  const fresh = session.view?.text !== scene.text || session.view.stamp !== reply.stamp;
  session.view = { ...reply, text: scene.text };
  showPicture(reply.picture);
  fill("answers", { html: reply.solved ? reply.answers : NO_POSTERIOR });
  fill("learned", { html: reply.solved ? reply.learned : NO_POSTERIOR });
  $("main").classList.toggle("asking", reply.questions.length > 0);
  $("main").classList.toggle("compared", Boolean(scene.compare));
  showSliders(reply.sliders, current, (name, text, typed) => move([[name, text]], typed));
  if (current) showControls();
  showProblems(reply.problems, remedies);
  if (fresh) askCurves();
  if (fresh) channels.names.ask(scene);
  askSlowPanels();
  if (current) askClaims();
}

function showPicture({ html, caption: text, width, page, pages }) {
  fill("beliefs", { html, caption: html ? `${text} Click a state to observe it, or to learn a value for it.` : text });
  $("#beliefs").hidden = !session.view.hasPrior;
  $("#beliefs").style.setProperty("--width", `${width + 16}px`);
  $("main").classList.toggle("wide", width > WIDE || pages > 1 || Boolean($("#search").value && $("main.wide")));
  $("#pages").hidden = pages < 2;
  $("#previous").ariaDisabled = page === 0;
  $("#next").ariaDisabled = page === pages - 1;
}

function showNames(reply) {
  if (reply.problem) return;
  session.names = reply;
  const options = reply.variables.map(({ name, title }) => [title, name]);
  rebuild($("#variables"), options, () => options.map((pair) => new Option(...pair)));
}

function askCurves() {
  $("#curves").hidden = !session.view.sliders.length;
  if (session.view.sliders.length) channels.curves.ask(session.draft.scene());
  else blank("curves");
}

function showCurves(reply, scene) {
  fill("curves", reply);
  return reply.complete === false && { ...scene, effort: "full" };
}

function askSlowPanels() {
  const { draft, view } = session;
  const { antecedent, consequent, unfolded } = draft.options;
  $("#inferences").hidden = !view.hasPrior;
  if (view.hasPrior && ($("#other").hidden || (antecedent && consequent))) channels.inferences.ask(draft.scene(), SLIDING_PAUSE);
  else blank("inferences", "Name two events to see how strongly each inference is endorsed.");
  for (const [panel, applies] of [["why", view.hasPrior], ["changes", view.hasPrior && !view.isTable]]) {
    $(`#${panel}`).hidden = !applies;
    $(`#${panel} h2 button`).ariaExpanded = unfolded.includes(panel);
    if (applies && unfolded.includes(panel)) channels[panel].ask(draft.scene(), SLIDING_PAUSE);
    else blank(panel);
  }
}

// A quick search comes first, and then the full one with proofs.
function askClaims() {
  const { draft, view } = session;
  const fixed = view.sliders.filter((slider) => slider.fixed).map(({ text }) => text);
  const asked = JSON.stringify([draft.text, view.switches, fixed, view.stamp]);
  if (asked === claimsAsked) return;
  claimsAsked = asked;
  $("#claims").hidden = !view.hasClaims;
  if (view.hasClaims) channels.claims.ask(draft.scene({ effort: "quick" }));
  else blank("claims");
}

function showClaims(reply, scene) {
  fill("claims", { ...reply, html: reply.html ?? (scene.effort === "quick" ? "" : $("#claims .content").shown) });
  const marks = (reply.problem ?? reply).marks ?? [];
  if (scene.text === session.draft.text) editor.showMarks("claims", marks.map((mark) => ["Error", ...mark]));
  return reply.complete === false && { ...scene, effort: "full" };
}
