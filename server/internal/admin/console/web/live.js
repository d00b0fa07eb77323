// Asks the server how it is each second, and keeps the last minutes for the plots.

import { get, Refusal, repeat } from "./api.js";

/**
 * @import {Ensemble, Server} from "./shapes.js"
 * @typedef {{atMs: number, requests?: number, commits?: number, latencyMs?: number, lagMs?: number}} Sample
 */

export const HISTORY_MS = 300_000;
const PAUSE_MS = 1000;
const SURVEY_PAUSE_MS = 2000;
const PATIENCE_MS = 10_000;

/** @type {Sample[]} */
export const samples = [];

/** @type {Server | Refusal | undefined} */
export let serverState;

/** @type {Ensemble | undefined} The last that was heard of. It outlasts this server, to show the way to the others. */
export let ensemble;
let isEnsembleFresh = false;

/** The server, unless it has refused or is yet to answer. */
export function servingServer() {
	return serverState instanceof Refusal ? undefined : serverState;
}

/** A member that does not ship knows only what an old heartbeat says, so the one that does is asked. */
export function shipping() {
	const own = servingServer()?.shipping;
	return (own?.standby && isEnsembleFresh && ensemble?.shipping) || own;
}

const changes = new EventTarget();
let asked = 0;

/**
 * Calls listener now, and after each answer, until the signal.
 * @param {AbortSignal} signal
 * @param {() => void} listener
 */
export function follow(signal, listener) {
	changes.addEventListener("change", listener, { signal });
	listener();
}

/**
 * Leaves out what a restart, an election, a reset or a long silence makes unknown.
 * @param {Server} before
 * @param {Server} now
 */
function rates(before, now) {
	const seconds = (now.uptimeMs - before.uptimeMs) / 1000;
	const requests = now.requests - before.requests;
	const [from, to] = [BigInt(before.zxid), BigInt(now.zxid)];
	if (seconds <= 0 || seconds * 1000 > PATIENCE_MS || requests < 0 || from >> 32n !== to >> 32n) {
		return {};
	}
	return {
		requests: requests / seconds,
		commits: Number(to - from) / seconds,
		latencyMs: requests > 0 ? Math.max(0, now.latencySumMs - before.latencySumMs) / requests : undefined,
	};
}

/** Asks at once, as after a sign-in. Of calls that overlap, the last counts. */
export async function ask() {
	const turn = ++asked;
	const answer = await get("server", {}, PATIENCE_MS).catch((/** @type {Refusal} */ refusal) => refusal);
	if (turn !== asked) {
		return;
	}
	const atMs = Date.now();
	const before = servingServer();
	serverState = answer;
	if (answer instanceof Refusal || !before) {
		samples.push({ atMs });
	} else {
		samples.push({ atMs, ...rates(before, answer), lagMs: answer.replica?.stalenessMs ?? shipping()?.lagMs });
	}
	samples.splice(
		0,
		samples.findIndex((sample) => atMs - sample.atMs <= HISTORY_MS),
	);
	changes.dispatchEvent(new Event("change"));
}

async function survey() {
	const answer = serverState instanceof Refusal ? undefined : await get("ensemble", {}, PATIENCE_MS).catch(() => undefined);
	isEnsembleFresh = answer !== undefined;
	ensemble = answer ?? ensemble;
	changes.dispatchEvent(new Event("change"));
}

/** @param {AbortSignal} signal */
export function keepAsking(signal) {
	repeat(SURVEY_PAUSE_MS, signal, survey);
	repeat(PAUSE_MS, signal, ask);
}
