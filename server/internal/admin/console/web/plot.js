// A line plot of the latest samples.

import { html, svg } from "./dom.js";
import { duration } from "./format.js";
import { HISTORY_MS } from "./live.js";

/**
 * @import {Sample} from "./live.js"
 * @typedef {{key: Exclude<keyof Sample, "atMs">, label: string, tone: string}} Series
 * @typedef {[x: number, y: number]} Spot Each from 0 to 100.
 */

/** The width of a plot grows by these steps as its samples come in. */
const SPANS_MS = [30_000, 60_000, 120_000, HISTORY_MS];

/**
 * Returns a round number at or above most, whose half is round too.
 * @param {number} most
 */
function ceiling(most) {
	const power = 10 ** Math.floor(Math.log10(most || 1));
	return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= most) ?? 10);
}

/**
 * Breaks a line where a value is unknown.
 * @param {(Spot | undefined)[]} spots
 */
function stretches(spots) {
	/** @type {Spot[][]} */
	const all = [[]];
	for (const spot of spots) {
		if (spot) {
			all.at(-1)?.push(spot);
		} else {
			all.push([]);
		}
	}
	return all.filter((stretch) => stretch.length > 0);
}

/**
 * @param {Spot[]} spots
 * @param {string} tone
 */
function trace(spots, tone) {
	const line = `M${spots.map((spot) => spot.map((n) => n.toFixed(2))).join("L")}`;
	return svg(
		"g",
		{ class: tone },
		svg("path", { class: "area", d: `${line}V100H${spots[0]?.[0]}Z` }),
		svg("path", { class: "trace", d: `${line}h0` }), // The last step makes a lone spot a dot.
	);
}

/**
 * @param {Sample[]} samples
 * @param {Series[]} series
 * @param {(value: number) => string} format
 */
export function plot(samples, series, format) {
	const nowMs = samples.at(-1)?.atMs ?? 0;
	const spanMs = SPANS_MS.find((span) => nowMs - (samples[0]?.atMs ?? 0) <= span) ?? HISTORY_MS;
	const top = ceiling(Math.max(0, ...series.flatMap(({ key }) => samples.map((sample) => sample[key] ?? 0))));
	const traces = series.flatMap(({ key, tone }) => {
		/** @type {(Spot | undefined)[]} */
		const spots = samples.map(({ atMs, [key]: value }) =>
			value === undefined ? undefined : [100 - (100 * (nowMs - atMs)) / spanMs, 100 - (100 * value) / top],
		);
		return stretches(spots).map((stretch) => trace(stretch, tone));
	});
	const readings = series.map(({ key, label, tone }) => {
		const value = samples.at(-1)?.[key];
		return html("span", { class: tone }, html("strong", {}, value === undefined ? "–" : format(value)), ` ${label}`);
	});
	/** @param {string} text */
	const tick = (text) => html("span", {}, text);
	const graph = html(
		"div",
		{ class: "graph", "aria-hidden": "true" },
		svg(
			"svg",
			{ viewBox: "0 0 100 100", preserveAspectRatio: "none" },
			svg("path", { class: "rule", d: "M0 0h100M0 50h100M0 100h100" }),
			...traces,
		),
		html("div", { class: "axis upright" }, tick(format(top)), tick(format(top / 2)), tick("0")),
		html("div", { class: "axis" }, tick(`${duration(spanMs)} ago`), tick("now")),
	);
	return html("figure", {}, html("figcaption", { class: "readings" }, ...readings), graph);
}
