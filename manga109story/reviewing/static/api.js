// Requests to the server, with a proof of the key. See guard.py.

/** @import { Replies } from "./types.js" */
import { redraw, released, setError } from "./state.js";

const NO_ANSWER =
  "The server does not answer. Run `manga109story review` again on this port. Your edits wait in this browser.";
const OTHER_WORKSPACE = "This port now serves another workspace. Reload to open it. Your edits wait in this browser.";
const KEPT_PICTURES = 400;
const RETRY_MS = 2000;

const givenKey = new URLSearchParams(location.search).get("key");
history.replaceState(null, "", location.pathname + location.hash);

let greeting = await (await fetch("challenge")).json();
const { workspace } = greeting;

/** @param {string} name The name of an item of this workspace in the browser's storage. */
export const stored = (name) => `${workspace} ${name}`;

if (givenKey) localStorage.setItem(stored("key"), givenKey);

async function proof() {
  const bytes = (/** @type {string} */ text) => new TextEncoder().encode(text);
  const secret = bytes(localStorage.getItem(stored("key")) ?? "none");
  const key = await crypto.subtle.importKey("raw", secret, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const signature = new Uint8Array(await crypto.subtle.sign("HMAC", key, bytes(greeting.challenge)));
  return [...signature].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** The server could not be asked. The page says so until it can. */
export class Unreachable extends Error {}

/** @type {(url: string, options?: RequestInit) => Promise<Response>} */
async function request(url, options = {}) {
  const send = async () =>
    fetch(url, {
      ...options,
      headers: { "Content-Type": "application/json", Authorization: `Bearer ${await proof()}` },
    });
  let trouble = NO_ANSWER;
  try {
    let response = await send();
    if (response.status === 401) {
      const restarted = await (await fetch("challenge")).json();
      if (restarted.workspace === workspace) {
        greeting = restarted;
        response = await send();
      }
      if (response.status === 401)
        trouble = restarted.workspace === workspace ? (await response.json()).error : OTHER_WORKSPACE;
    }
    if (response.status !== 401) return response;
  } catch {}
  setError("server", trouble);
  throw new Unreachable(trouble);
}

/** @type {(url: string, options?: RequestInit) => Promise<{status: number, body: any}>} */
async function json(url, options) {
  const response = await request(url, options);
  const body = await response.json().catch(() => {
    throw new Error(`The server's answer (${response.status}) cannot be read. Its terminal may say why.`);
  });
  await released();
  setError("server", null);
  return { status: response.status, body };
}

/**
 * The reply, or null after a failure, which is then shown until the same question is answered.
 * @template {keyof Replies} What
 * @param {What} what
 * @param {Record<string, string>} query
 * @returns {Promise<Replies[What] | null>}
 */
export async function get(what, query = {}) {
  try {
    const { status, body } = await json(`api/${what}?${new URLSearchParams(query)}`);
    setError(what, status === 200 ? null : body.error);
    return status === 200 ? body : null;
  } catch (error) {
    if (!(error instanceof Unreachable)) setError(what, error.message);
    return null;
  }
}

/** @param {object} edit */
export const post = (edit) => json("api/edit", { method: "POST", body: JSON.stringify(edit) });

/** @type {Map<string, string | undefined>} */
const pictures = new Map();

/**
 * A picture's address in the browser, once it has arrived. An image element could not send the key.
 * @param {{name: string, size?: string, box?: string}} wanted
 */
export function picture(wanted) {
  const url = `api/picture?${new URLSearchParams(wanted)}`;
  const [isKnown, address] = [pictures.has(url), pictures.get(url)];
  pictures.delete(url); // So that it becomes the newest.
  pictures.set(url, address);
  if (!isKnown) load(url, wanted.size ? "low" : "high");
  if (pictures.size > KEPT_PICTURES) {
    const [[oldest, itsAddress]] = pictures;
    URL.revokeObjectURL(itsAddress);
    pictures.delete(oldest);
  }
  return address;
}

/** @type {(url: string, priority: RequestPriority) => Promise<void>} */
async function load(url, priority) {
  try {
    const response = await request(url, { priority });
    if (priority === "high") setError("picture", response.ok ? null : (await response.json()).error);
    if (response.ok) pictures.set(url, URL.createObjectURL(await response.blob()));
  } catch {}
  if (!pictures.get(url)) {
    await new Promise((later) => setTimeout(later, RETRY_MS));
    pictures.delete(url);
  }
  redraw();
}
