// The picture of a bucket's timelines.

import { html, svg } from "./dom.js";
import { moment } from "./format.js";
import { layOut } from "./lanes.js";
import { shipping } from "./live.js";
import { badge, card, footer, muted, notice } from "./parts.js";

/**
 * @import {Lane} from "./lanes.js"
 * @import {Bucket, Timeline} from "./shapes.js"
 */

const LANE_HEIGHT = 62;
const BEND = 14;
/** The share of the width, in per cent, that a time takes when the picture is at its narrowest. */
const LABEL_WIDTH = 38;

/** @type {Record<string, string>} */
const ORIGINS = { "first-boot": "First boot", adopted: "Adopted from a disk", recovered: "Recovered", operator: "Restored by an operator" };

/** @param {Timeline} timeline */
export function origin({ origin, forkedAt }) {
	return `${ORIGINS[origin] ?? origin}${forkedAt ? ` from ${forkedAt}` : ""}`;
}

/** @param {number} index */
function level(index) {
	return (index + 0.5) * LANE_HEIGHT;
}

/**
 * @param {Lane} lane
 * @param {number} index
 * @param {Lane[]} lanes
 */
function fork({ timeline, parent, place }, index, lanes) {
	const from = lanes[parent];
	if (!from || !timeline.forkedAt) {
		return undefined;
	}
	const [x, y] = [`${from.place(timeline.forkedAt)}%`, level(index)];
	// A path takes no percentages, so it has a frame of its own. The line starts where the bend ends.
	return svg(
		"g",
		{ class: "fork" },
		svg("title", {}, `Timeline ${timeline.timeline} forks from timeline ${from.timeline.timeline} at ${timeline.forkedAt}`),
		svg("svg", { x }, svg("path", { d: `M0 ${level(parent)}V${y - BEND}q0 ${BEND} ${BEND} ${BEND}` })),
		svg("line", { x1: x, x2: `${place(timeline.base)}%`, y1: y, y2: y, "stroke-dasharray": `0 ${BEND} 9999` }),
	);
}

/**
 * Gives the times of the first and the last point that can be restored, or with little room, of the last.
 * @param {Lane} lane
 */
function labels({ timeline: { restorable, base, last }, place }) {
	const [first, final] = [restorable[0]?.from, restorable.at(-1)?.to];
	const [start, end] = [place(base), place(last)];
	/** @param {string} text */
	const atStart = (text) => svg("text", { x: `${start}%`, dx: 8, y: -12 }, text);
	/** @param {string} text */
	const atEnd = (text) => svg("text", { x: `${end}%`, dx: -8, y: -12, "text-anchor": "end" }, text);
	if (first && final && end - start >= 2 * LABEL_WIDTH) {
		return [atStart(`from ${moment(first.time)}`), atEnd(`to ${moment(final.time)}`)];
	}
	const text = final ? `to ${moment(final.time)}` : "expired";
	return [end - start < LABEL_WIDTH && start <= 100 - LABEL_WIDTH ? atStart(text) : atEnd(text)];
}

/**
 * @param {Lane} lane
 * @param {number} index
 * @param {Lane[]} lanes
 */
function track(lane, index, lanes) {
	const { timeline, stretches, place } = lane;
	return svg(
		"g",
		{ class: index === lanes.length - 1 ? "lane current" : "lane", transform: `translate(0 ${level(index)})` },
		...stretches.map(({ kind, from, to }) =>
			svg("line", { class: kind, x1: `${place(from)}%`, x2: `${place(to)}%` }, svg("title", {}, `${from} to ${to}: ${kind}`)),
		),
		...timeline.newestSnapshots.map(({ zxid, time }) =>
			svg("circle", { class: "snapshot", cx: `${place(zxid)}%`, r: 5.5 }, svg("title", {}, `Snapshot ${zxid}, ${moment(time)}`)),
		),
		...labels(lane),
	);
}

function legend() {
	/**
	 * @param {string} label
	 * @param {Element} sample
	 */
	const key = (label, sample) =>
		html("span", {}, svg("svg", { viewBox: "-4 -8 28 16", width: 28, height: 16, "aria-hidden": "true" }, sample), label);
	return html(
		"div",
		{ class: "legend tools" },
		key("Restorable", svg("line", { class: "restorable current", x2: 20 })),
		key("Restorable, replaced", svg("line", { class: "restorable", x2: 20 })),
		key("Snapshot", svg("circle", { class: "snapshot current", cx: 14, r: 5 })),
		key("Gap", svg("line", { class: "gap", x1: -3, x2: 23 })),
		key("Expired", svg("line", { class: "expired", x2: 22 })),
		html("span", {}, "In order, not to scale"),
	);
}

/** Under an alarm, the newest timeline is not the one that is served. */
function newestBadge() {
	const state = shipping()?.state;
	if (state === "alarm") {
		return badge("another history", "bad");
	}
	return state === "failing" ? badge("not being written", "bad") : badge("current", "good");
}

/** @param {Bucket} bucket */
export function timelinesCard({ asOf, retired, timelines }) {
	const aside = [retired && badge("retired", "warn"), muted(`As of ${moment(asOf)}`)];
	if (timelines.length === 0) {
		return card("Timelines", aside, notice("The bucket is empty", "A timeline begins when the server ships its first snapshot."));
	}
	const [lanes, first] = [layOut(timelines), timelines[0]?.timeline ?? 1];
	const names = timelines.map((t, i) =>
		html(
			"div",
			{ class: "lane-name" },
			html("span", {}, html("strong", {}, `Timeline ${t.timeline} `), i === timelines.length - 1 && newestBadge()),
			muted(origin(t)),
		),
	);
	const picture = svg(
		"svg",
		{ height: lanes.length * LANE_HEIGHT, role: "img", "aria-label": "The timelines. The Bucket page lists their ranges." },
		...lanes.map(fork),
		...lanes.map(track),
	);
	const figure = html("figure", { class: "timelines scrolls" }, html("div", {}, ...names), picture);
	return card(
		"Timelines",
		aside,
		figure,
		footer(legend()),
		footer(first > 1 && `The timelines before ${first} are left out, or are in another bucket.`),
	);
}
