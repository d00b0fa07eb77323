// How far the bucket is behind the ensemble, or a replica behind that.

import { replicaTone } from "./alerts.js";
import { duration, moment } from "./format.js";
import { samples, shipping } from "./live.js";
import { badge, card, footer, notice } from "./parts.js";
import { plot } from "./plot.js";

/** @import {Replica, Server} from "./shapes.js" */

/** @type {Record<string, string>} */
const TONES = { shipping: "good", standby: "info", connecting: "warn", failing: "bad", alarm: "bad" };

/** @param {Replica} replica */
function stalenessCard(replica) {
	const { state, asOf, timeline } = replica;
	if (state === "frozen") {
		return card("Staleness", [badge(state, "info")], notice("It does not follow the bucket", `It shows ${moment(asOf)}.`));
	}
	const tone = replicaTone(replica);
	return card(
		"Staleness",
		[badge(state, tone)],
		plot(samples, [{ key: "lagMs", label: "behind, at most", tone }], duration),
		footer(`It has timeline ${timeline} up to ${moment(asOf)}.`),
	);
}

/** @param {Server} server */
export function lagCard({ replica }) {
	const shipped = shipping();
	if (replica) {
		return stalenessCard(replica);
	}
	if (!shipped) {
		return card("Shipping lag", [], notice("Nothing is shipped", "This server has no bucket."));
	}
	const tone = TONES[shipped.state] ?? "info";
	const label = shipped.standby ? "by the last heartbeat" : "since the bucket caught up";
	return card("Shipping lag", [badge(shipped.state, tone)], plot(samples, [{ key: "lagMs", label, tone }], duration));
}
