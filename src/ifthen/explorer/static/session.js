// What the parts of the page share.

import { request } from "./server.js";

// The language's words, the choices of the switches, and the model to show first.
export const setup = await request("setup");

export const session = {
  draft: null, // of the model on show
  view: null, // the last reply about a text that could be read; its `text` is null once there is a mistake
  watched: { files: [], missing: [], stamp: null }, // the files behind the results on show
  names: { variables: [], defined: [] },
};
