// Stands in for a page while the server reads the bucket for it.

import { html, update } from "./dom.js";
import { bytes } from "./format.js";
import { muted } from "./parts.js";

/** @import {Progress} from "./shapes.js" */

/** @param {Progress} progress */
function describe({ stage, done, total }) {
	if (stage === "waiting") {
		return "Waiting for another viewer's reading to end";
	}
	return stage === "finding" ? "Looking through the bucket" : `${bytes(done)} of ${bytes(total)}`;
}

/**
 * Resolves as soon as there is something to show. To leave the page is to cancel the job.
 * @param {string} title
 * @param {string} cancel Where Cancel leads.
 * @param {(tell: (progress: Progress) => void) => Promise<Node>} job
 * @returns {Promise<Node>}
 */
export function withProgress(title, cancel, job) {
	return new Promise((resolve) => {
		const frame = html("div");
		/** @param {Node} content */
		const show = (content) => {
			update(frame, content);
			resolve(frame);
		};
		job((progress) => {
			const bar = html("progress", { "aria-label": title, ...(progress.total > 0 && { max: progress.total, value: progress.done }) });
			const leave = html("a", { class: "button", id: "stop", href: cancel }, "Cancel");
			show(html("div", { class: "card notice" }, html("strong", {}, title), bar, muted(describe(progress)), leave));
		}).then((content) => {
			frame.replaceChildren(content);
			resolve(frame);
		});
	});
}
