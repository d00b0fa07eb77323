// The first page: totals, plots, the ensemble and the timelines, all live.

import { html, update } from "./dom.js";
import { ensembleCard } from "./ensemble.js";
import { bytes, compact, count, duration } from "./format.js";
import { lagCard } from "./lag.js";
import { ensemble, follow, samples, servingServer } from "./live.js";
import { withBucket } from "./page-bucket.js";
import { card, columns, muted, stack, terms } from "./parts.js";
import { plot } from "./plot.js";
import { timelinesCard } from "./timelines.js";

/** @import {Server} from "./shapes.js" */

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
function plots(server) {
	/** @type {import("./plot.js").Series[]} */
	const rates = [
		{ key: "requests", label: "requests here", tone: "good" },
		{ key: "commits", label: "commits", tone: "info" },
	];
	return columns(
		card("Request rate", [muted("per second")], plot(samples, rates, compact)),
		card("Latency", [], plot(samples, [{ key: "latencyMs", label: "on average", tone: "good" }], duration)),
		lagCard(server),
	);
}

/** @type {import("./main.js").Page} */
export async function overviewPage(_, signal) {
	const [tiles, graphs, members] = [html("div", { class: "card" }), html("div", { class: "even" }), html("div")];
	follow(signal, () => {
		const server = servingServer();
		if (server) {
			update(tiles, totals(server));
			update(graphs, plots(server));
			update(members, ensembleCard(ensemble ?? { members: [server] }, server.id));
		}
	});
	return stack(tiles, graphs, members, withBucket(signal, timelinesCard));
}
