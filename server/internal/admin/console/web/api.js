// Calls to the server.

/** Longer than the server waits for its bucket. */
const PATIENCE_MS = 30_000;

/** Why a call failed. The code is the server's, "gone" if nothing answered, or "other". */
export class Refusal extends Error {
	/**
	 * @param {string} code
	 * @param {string} message
	 */
	constructor(code, message) {
		super(message);
		this.code = code;
	}
}

/** @type {Record<string, string>} */
let headers = {};

/** @param {string | null} credential "user:password", or null to sign out. */
export function setDigest(credential) {
	// A header holds bytes, one a character.
	const bytes = String.fromCharCode(...new TextEncoder().encode(credential ?? ""));
	headers = credential === null ? {} : { Authorization: `digest ${bytes}` };
}

/**
 * @template T
 * @param {string} route
 * @param {Record<string, string>} query
 * @param {number} patienceMs
 * @param {(response: Response) => Promise<T>} read
 * @returns {Promise<T>}
 */
async function call(route, query, patienceMs, read) {
	const gone = () => Promise.reject(new Refusal("gone", "it has stopped, or cannot be reached from here"));
	const options = { headers, signal: AbortSignal.timeout(patienceMs) };
	const response = await fetch(`api/v1/${route}?${new URLSearchParams(query)}`, options).catch(gone);
	if (response.ok) {
		return read(response).catch(gone);
	}
	// A proxy, or the HTTP server itself, refuses in words of its own.
	const refusal = await response.json().catch(() => null);
	throw new Refusal(refusal?.error ?? "other", refusal?.message ?? `the answer was HTTP ${response.status} ${response.statusText}`.trim());
}

/**
 * @import {Bucket, Child, ConnectedSession, Descendants, Ensemble, List, Server, Session, Top, Watched, Znode} from "./shapes.js"
 * @typedef {{server: Server, ensemble: Ensemble, bucket: Bucket, top: Top, sessions: List<ConnectedSession>,
 *   [session: `sessions/${string}`]: Session, watches: List<Watched>, znode: Znode, "znode/children": List<Child>,
 *   "znode/descendants": Descendants}} Routes
 */

/**
 * @template {keyof Routes} Route
 * @param {Route} route
 * @param {Record<string, string>} [query]
 * @returns {Promise<Routes[Route]>}
 */
export function get(route, query = {}, patienceMs = PATIENCE_MS) {
	return call(route, query, patienceMs, (response) => response.json());
}

/** @param {string} path */
export function getData(path) {
	return call("znode/data", { path }, PATIENCE_MS, (response) => response.blob());
}

/**
 * Runs task now, and again after each pause, until the signal. A hidden tab asks for nothing.
 * @param {number} pauseMs
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} task
 */
export async function repeat(pauseMs, signal, task) {
	while (!signal.aborted) {
		await task();
		await new Promise((resume) => setTimeout(resume, pauseMs));
		if (document.hidden) {
			await new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true }));
		}
	}
}
