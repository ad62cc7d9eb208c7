// The review page. It draws everything from `state`, with the unsaved edits of `queue` laid over it.

import "./keyboard.js";
import { viewer } from "./camera.js";
import { finishIfGone } from "./fields.js";
import { drawInspector } from "./inspector.js";
import { drawList } from "./list.js";
import * as navigation from "./navigation.js";
import { drawNotices } from "./notices.js";
import { openDocument, panelsOf } from "./page.js";
import * as edits from "./queue.js";
import { drawSheet } from "./sheet.js";
import { drawWith, redraw, state } from "./state.js";
import { drawStatus, drawToolbar } from "./toolbar.js";
import { drawViewer } from "./viewer.js";

drawWith(() => {
  drawNotices();
  if (!state.dataset) return;
  drawStatus();
  drawList();
  if (!state.view) return;
  const page = openDocument();
  const panels = panelsOf(page);
  document.body.classList.toggle("wide", state.view.width > state.view.height);
  drawToolbar(page);
  drawSheet(page, panels);
  drawInspector(page);
  drawViewer(page, panels);
  finishIfGone();
});

new ResizeObserver(redraw).observe(viewer);
addEventListener("beforeunload", (event) => {
  if (edits.queue.edits.length || edits.queue.draft) event.preventDefault();
});

await edits.start(navigation.followAnswer);
navigation.start();
