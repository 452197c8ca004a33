// Handing files to the browser. Each holds what the page shows.

import { shownText } from "./documents.js";
import { notify } from "./dom.js";
import { refresh } from "./results.js";
import { request } from "./server.js";
import { session } from "./session.js";

const PNG_SCALE = 3;

export async function download(file) {
  const { draft } = session;
  if (file === "model.ifthen") {
    notify(""); // the notes on an earlier download are not about this one
    return hand(new Blob([(await shownText()).text]), `${draft.stem}.ifthen`);
  }
  notify("Preparing the download…");
  await refresh(); // as a file that the model reads may have changed
  if (draft !== session.draft) return;
  const { blob, notes, problem } = await request("download", draft.scene({ file: file.replace(".png", ".svg"), shown: session.watched.stamp ?? "" }));
  notify(notes?.join(" "), problem);
  if (blob) hand(file.endsWith(".png") ? await rastered(blob) : blob, `${draft.stem}-${file}`);
}

async function rastered(svg) {
  const image = new Image();
  image.src = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
  await image.decode();
  const canvas = new OffscreenCanvas(image.width * PNG_SCALE, image.height * PNG_SCALE);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return canvas.convertToBlob();
}

function hand(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
