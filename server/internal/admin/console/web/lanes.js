// Lays timelines out, each as a lane that leaves its parent at the fork.
//
// Places follow the order of events, and not a scale: on one, a timeline of a minute
// would vanish beside one of a month.

/**
 * @import {Timeline} from "./shapes.js"
 * @typedef {{kind: "restorable" | "expired" | "gap", from: string, to: string}} Stretch
 * @typedef {{timeline: Timeline, parent: number, stretches: Stretch[], place: (zxid: string) => number}} Lane
 *   Its parent is an index, or -1. A place is from 0 to 100.
 */

/** How far a lane starts from its fork, where a lane's length is 1. */
const FORK_LENGTH = 0.2;

/**
 * @param {string} a
 * @param {string} b
 */
function compare(a, b) {
	return Number(BigInt(a) - BigInt(b));
}

/** @param {Timeline} timeline */
export function stretchesOf({ base, last, restorable }) {
	/** @type {Stretch[]} */
	const stretches = [];
	let reached = base;
	/** @param {string} to */
	const skipTo = (to) => stretches.push({ kind: stretches.length === 0 ? "expired" : "gap", from: reached, to });
	for (const { from, to } of restorable) {
		if (compare(reached, from.zxid) < 0) {
			skipTo(from.zxid);
		}
		stretches.push({ kind: "restorable", from: from.zxid, to: to.zxid });
		reached = to.zxid;
	}
	if (compare(reached, last) < 0 || stretches.length === 0) {
		skipTo(last);
	}
	return stretches;
}

/**
 * @param {Timeline[]} timelines Oldest first.
 * @returns {Lane[]}
 */
export function layOut(timelines) {
	// No zxid is used by two timelines, so it names the one that a fork was taken from.
	const parents = timelines.map(({ forkedAt }, i) =>
		timelines.findLastIndex(({ base, last }, j) => j < i && forkedAt && compare(base, forkedAt) <= 0 && compare(forkedAt, last) <= 0),
	);
	/** @type {((zxid: string) => number)[]} */
	const offsets = [];
	let width = 0;
	return timelines.map((timeline, i) => {
		const [parent, stretches] = [parents[i] ?? -1, stretchesOf(timeline)];
		const events = new Set([
			...stretches.flatMap(({ from, to }) => [from, to]),
			...timeline.newestSnapshots.map(({ zxid }) => zxid),
			...timelines.flatMap(({ forkedAt }, j) => (parents[j] === i && forkedAt) || []),
		]);
		const order = [...events].sort(compare);
		const fork = timeline.forkedAt && offsets[parent]?.(timeline.forkedAt);
		const start = i === 0 ? 0 : (typeof fork === "number" ? fork : width) + FORK_LENGTH;
		/** @param {string} zxid */
		const offset = (zxid) => start + order.indexOf(zxid) / Math.max(order.length - 1, 1);
		offsets.push(offset);
		width = Math.max(width, start + (order.length > 1 || i === timelines.length - 1 ? 1 : 0));
		return { timeline, parent, stretches, place: (zxid) => (100 * offset(zxid)) / width };
	});
}
