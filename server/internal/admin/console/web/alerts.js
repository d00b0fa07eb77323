// What stands above every page for as long as it is true.

import { html } from "./dom.js";
import { duration, moment, sentence } from "./format.js";
import { servingServer, shipping } from "./live.js";
import { code } from "./parts.js";

/** @import {Replica, Server, Shipping} from "./shapes.js" */

/**
 * @param {string} tone
 * @param {string} title
 * @param {import("./dom.js").Content[]} detail
 */
function banner(tone, title, ...detail) {
	return html("div", { class: `banner tools ${tone}` }, html("strong", {}, title), html("span", {}, ...detail));
}

/** @param {Replica} replica */
export function replicaTone({ state, stalenessMs, maxStalenessMs }) {
	if (state === "failing") {
		return "bad";
	}
	return maxStalenessMs > 0 && stalenessMs > maxStalenessMs / 2 ? "warn" : "good";
}

/**
 * @param {Server} server
 * @param {Replica} replica
 */
function replicaAlert({ zxid }, replica) {
	const { state, asOf, stalenessMs, maxStalenessMs, problem } = replica;
	if (state === "frozen") {
		return banner("past", "This server is frozen in the past", code(zxid), ` · ${moment(asOf)}`);
	}
	const tone = replicaTone(replica);
	const cause = problem ?? "check that the ensemble ships, and that the bucket is copied here";
	const limit = maxStalenessMs > 0 && ` It stops serving at ${duration(maxStalenessMs)}.`;
	return tone !== "good" && banner(tone, `This replica is ${duration(stalenessMs)} stale`, sentence(cause), limit);
}

/** @param {Shipping} shipped */
function shippingAlert({ state, problem, lagMs }) {
	const risk = lagMs > 0 && ` Writes of the last ${duration(lagMs)} may be only on the servers' disks.`;
	return problem && banner("bad", state === "alarm" ? "Alarm: shipping has stopped" : "Shipping is failing", sentence(problem), risk);
}

export function alerts() {
	const [server, shipped] = [servingServer(), shipping()];
	const readOnly = "It has no quorum, so it takes no writes, and what it shows may be out of date. Start or reconnect the other members.";
	return [
		server?.role === "read-only" && banner("warn", "This server is read-only", readOnly),
		server?.replica && replicaAlert(server, server.replica),
		shipped && shippingAlert(shipped),
	].filter((alert) => alert instanceof Node);
}
