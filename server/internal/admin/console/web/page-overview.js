// The first page: totals, plots, the ensemble and the timelines, all live.

import { get, Refusal, repeat } from "./api.js";
import { html, update } from "./dom.js";
import { ensembleCard } from "./ensemble.js";
import { bytes, compact, count, duration } from "./format.js";
import { follow, samples, serverState } from "./live.js";
import { withBucket } from "./page-bucket.js";
import { badge, card, columns, muted, notice, refused, stack, terms } from "./parts.js";
import { plot } from "./plot.js";
import { timelinesCard } from "./timelines.js";

/** @import {Server} from "./shapes.js" */

const SURVEY_PAUSE_MS = 2000;

/** @type {Record<string, string>} */
const SHIPPING_TONES = { shipping: "good", connecting: "warn", failing: "bad", alarm: "bad" };

/** @param {Server} server */
function totals(server) {
	return terms("tiles", {
		Znodes: count(server.znodes),
		Data: bytes(server.dataBytes),
		Sessions: count(server.sessions),
		Ephemerals: count(server.ephemerals),
		"Watches here": count(server.watches),
		Uptime: duration(server.uptimeMs),
	});
}

/** @param {Server} server */
function shippingCard({ shipping }) {
	if (!shipping) {
		return card("Shipping lag", [], notice("Nothing is shipped", "This server has no bucket."));
	}
	const label = shipping.state === "standby" ? "by the last heartbeat" : "since the bucket caught up";
	return card(
		"Shipping lag",
		[badge(shipping.state, SHIPPING_TONES[shipping.state])],
		plot(samples, [{ key: "shippingLagMs", label, tone: "good" }], duration),
	);
}

/** @param {Server} server */
function plots(server) {
	/** @type {import("./plot.js").Series[]} */
	const rates = [
		{ key: "requests", label: "requests here", tone: "good" },
		{ key: "commits", label: "commits", tone: "info" },
	];
	return columns(
		card("Request rate", [muted("per second")], plot(samples, rates, compact)),
		card("Latency", [], plot(samples, [{ key: "latencyMs", label: "on average", tone: "good" }], duration)),
		shippingCard(server),
	);
}

/** @type {import("./main.js").Page} */
export async function overviewPage(_, signal) {
	const [tiles, graphs, members] = [html("div", { class: "card" }), html("div", { class: "even" }), html("div")];
	/** @type {number | undefined} */
	let self;
	follow(signal, () => {
		if (serverState && !(serverState instanceof Refusal)) {
			self = serverState.id;
			update(tiles, totals(serverState));
			update(graphs, plots(serverState));
		}
	});
	repeat(SURVEY_PAUSE_MS, signal, async () => {
		const shown = await get("ensemble").then(
			(ensemble) => ensembleCard(ensemble, self),
			(error) => card("Ensemble", [], refused(error)),
		);
		update(members, shown);
	});
	return stack(tiles, graphs, members, withBucket(signal, timelinesCard));
}
