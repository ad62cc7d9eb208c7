// Requests to the server, and showing why one failed.

/** @import { Change, PageView, Replies } from "./types.js" */
import { byId } from "./dom.js";

/**
 * @template {keyof Replies} What
 * @param {What} what
 * @param {Record<string, string>} query
 * @returns {Promise<Replies[What]>}
 */
export const get = (what, query = {}) => request(`api/${what}?${new URLSearchParams(query)}`);

/**
 * @param {"correct"} what
 * @param {{book: string, page: string, version: string, change: Change}} body
 * @returns {Promise<PageView>}
 */
export const post = (what, body) =>
  request(`api/${what}`, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

/**
 * @param {string} url
 * @param {RequestInit} [options]
 */
async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Run `manga109story review` again, and keep this page open.");
  });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { outdated: response.status === 409 });
  return body;
}

/**
 * @param {Error | null} error
 * @returns {undefined}
 */
export function showError(error) {
  byId("error").hidden = !error;
  byId("error").textContent = error?.message ?? "";
}
