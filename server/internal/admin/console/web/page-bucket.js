// The bucket: its timelines as a picture, and each one's ranges as a table.

import { get, repeat } from "./api.js";
import { html, update } from "./dom.js";
import { bytes, count, moment } from "./format.js";
import { lagCard } from "./lag.js";
import { stretchesOf } from "./lanes.js";
import { literal } from "./literal.js";
import { follow, servingServer } from "./live.js";
import { badge, card, code, footer, muted, refused, stack, table } from "./parts.js";
import { origin, timelinesCard } from "./timelines.js";

/** @import {Bucket, Timeline} from "./shapes.js" */

/** The server reads the bucket once a minute and at a change, however often it is asked. */
const PAUSE_MS = 2000;

const TONES = { restorable: "good", gap: "warn", expired: "" };

/**
 * Returns an element that keeps up with the bucket.
 * @param {AbortSignal} signal
 * @param {(bucket: Bucket) => Node} show
 */
export function withBucket(signal, show) {
	const frame = html("div", {}, card("Timelines", [], html("p", { class: "notice muted" }, "Reading the bucket…")));
	repeat(PAUSE_MS, signal, async () => update(frame, await get("bucket").then(show, (error) => card("Timelines", [], refused(error)))));
	return frame;
}

/** @param {Timeline} timeline */
function rangesCard(timeline) {
	const times = new Map(timeline.restorable.flatMap(({ from, to }) => [from, to]).map(({ zxid, time }) => [zxid, moment(time)]));
	/** @param {string} zxid */
	const point = (zxid) => html("span", {}, code(zxid), " ", muted(times.get(zxid)));
	return card(
		`Timeline ${timeline.timeline}`,
		[muted(`${origin(timeline)}, ${moment(timeline.created)}`)],
		table(stretchesOf(timeline), [
			["History", ({ kind }) => badge(kind, TONES[kind])],
			["From", ({ from }) => point(from), "wraps"],
			["To", ({ to }) => point(to), "wraps"],
		]),
		footer(`Snapshots: ${count(timeline.snapshots)} · Log segments: ${count(timeline.segments)} · ${bytes(timeline.bytes)}`),
	);
}

/** @type {import("./main.js").Page} */
export async function bucketPage(_, signal) {
	const lag = html("div");
	follow(signal, () => {
		const server = servingServer();
		update(lag, ...(server?.shipping || server?.replica ? [lagCard(server)] : []));
	});
	return stack(
		html("h1", {}, "Bucket"),
		lag,
		withBucket(signal, (bucket) => stack(literal(bucket.bucket), timelinesCard(bucket), ...bucket.timelines.toReversed().map(rangesCard))),
	);
}
