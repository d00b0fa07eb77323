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
	const bytes = String.fromCharCode(...new TextEncoder().encode(credential ?? ""));
	headers = credential === null ? {} : { Authorization: `digest-base64 ${btoa(bytes)}` };
}

/**
 * @template T
 * @param {string} route
 * @param {Record<string, string>} query
 * @param {AbortSignal} signal
 * @param {(response: Response) => Promise<T>} read
 * @returns {Promise<T>}
 */
async function call(route, query, signal, read, accept = "*/*") {
	const gone = () => Promise.reject(new Refusal("gone", "it has stopped, or cannot be reached from here"));
	const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== ""));
	const response = await fetch(`api/v1/${route}?${search}`, { headers: { ...headers, Accept: accept }, signal }).catch(gone);
	if (response.ok) {
		return read(response).catch(gone);
	}
	// A proxy, or the HTTP server itself, refuses in words of its own.
	const refusal = await response.json().catch(() => null);
	throw new Refusal(refusal?.error ?? "other", refusal?.message ?? `the answer was HTTP ${response.status} ${response.statusText}`.trim());
}

/**
 * @import * as shapes from "./shapes.js"
 * @typedef {{server: shapes.Server, ensemble: shapes.Ensemble, bucket: shapes.Bucket, top: shapes.Top,
 *   sessions: shapes.List<shapes.ConnectedSession>, [session: `sessions/${string}`]: shapes.Session,
 *   watches: shapes.List<shapes.Watched>, "watches/sessions": shapes.Watchers, znode: shapes.Znode, "znode/children": shapes.List<shapes.Child>,
 *   "znode/descendants": shapes.Descendants, point: shapes.PastPoint, "znode/history": shapes.Versions}} Routes
 */

/**
 * @template {keyof Routes} Route
 * @param {Route} route
 * @param {Record<string, string>} [query] Empty values are left out.
 * @returns {Promise<Routes[Route]>}
 */
export function get(route, query = {}, patienceMs = PATIENCE_MS) {
	return call(route, query, AbortSignal.timeout(patienceMs), (response) => response.json());
}

/**
 * Passes on each line of progress, and returns the line that follows them.
 * @param {Response} response
 * @param {(progress: shapes.Progress) => void} tell
 */
async function readLines(response, tell) {
	const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
	let rest = "";
	for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
		const lines = (rest + chunk.value).split("\n");
		rest = lines.pop() ?? "";
		for (const line of lines.map((text) => JSON.parse(text))) {
			if (!line.progress) {
				return line;
			}
			tell(line.progress);
		}
	}
	throw new Error("the answer was cut short");
}

/**
 * Is get for a route that reads the past. The server stops at the signal, or at its own deadline.
 * @template {keyof Routes} Route
 * @param {Route} route
 * @param {Record<string, string>} query
 * @param {AbortSignal} signal
 * @param {(progress: shapes.Progress) => void} tell
 * @returns {Promise<Routes[Route]>}
 */
export async function getSlowly(route, query, signal, tell) {
	const answer = await call(route, query, signal, (response) => readLines(response, tell), "application/x-ndjson");
	if (answer.error) {
		throw new Refusal(answer.error, answer.message);
	}
	return answer;
}

/**
 * @param {string} path
 * @param {string} at
 */
export function getData(path, at) {
	return call("znode/data", { path, at }, AbortSignal.timeout(PATIENCE_MS), (response) => response.blob());
}

/**
 * Runs task now, and again after each pause, until the signal. A hidden tab asks for nothing.
 * The pauses vary, since one in step with shipping would show its steady lag as a slow climb.
 * @param {number} pauseMs
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} task
 */
export async function repeat(pauseMs, signal, task) {
	while (!signal.aborted) {
		await task();
		await new Promise((resume) => setTimeout(resume, pauseMs * (0.5 + Math.random())));
		if (document.hidden) {
			await new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true }));
		}
	}
}
