// Shows the page that the address names, for as long as the server lets the viewer in.

import { offerSignIn } from "./account.js";
import { alerts } from "./alerts.js";
import { Refusal } from "./api.js";
import { find, html, update } from "./dom.js";
import { memberName, otherConsoles, roleBadge } from "./ensemble.js";
import { ask, ensemble, follow, keepAsking, serverState } from "./live.js";
import { bucketPage } from "./page-bucket.js";
import { overviewPage } from "./page-overview.js";
import { sessionsPage } from "./page-sessions.js";
import { topPage } from "./page-top.js";
import { watchesPage } from "./page-watches.js";
import { znodesPage } from "./page-znodes.js";
import { badge, muted, notice, refusedCard, stack } from "./parts.js";
import { turnPage } from "./place.js";
import { currentRoute, href } from "./route.js";

/** @typedef {(query: Record<string, string>, left: AbortSignal) => Promise<Node>} Page */

const PAGES = new Map([
	["", overviewPage],
	["bucket", bucketPage],
	["top", topPage],
	["sessions", sessionsPage],
	["watches", watchesPage],
	["znodes", znodesPage],
]);

const main = find("main", HTMLElement);
let visit = new AbortController();

/** @type {Page} */
async function missingPage() {
	return notice("There is no such page", "Choose one above.");
}

/**
 * @param {string} page
 * @param {Record<string, string>} query
 */
function markInNavigation(page, { path, id, at, view }) {
	document.title = "Paddock";
	for (const link of document.querySelectorAll("nav a")) {
		const isCurrent = link.getAttribute("href") === href(page);
		link.ariaCurrent = isCurrent ? "page" : null;
		if (isCurrent) {
			document.title = [path ?? id, view === "history" && "History", at && `at ${at}`, link.textContent, "Paddock"]
				.filter(Boolean)
				.join(" · ");
		}
	}
}

async function show() {
	visit.abort();
	visit = new AbortController();
	const [{ signal }, { page, query }] = [visit, currentRoute()];
	markInNavigation(page, query);
	if (!serverState) {
		return;
	}
	main.ariaBusy = "true";
	const content =
		serverState instanceof Refusal
			? stack(refusedCard(serverState), otherConsoles(ensemble))
			: await (PAGES.get(page) ?? missingPage)(query, signal).catch(refusedCard);
	if (signal.aborted) {
		return;
	}
	turnPage(main, content);
	main.ariaBusy = null;
}

function serverStateLine() {
	if (!serverState || serverState instanceof Refusal) {
		return serverState?.code === "gone" ? badge("no answer", "bad") : html("span");
	}
	const viewer = serverState.viewer.map(({ scheme, id }) => `${scheme}:${id}`).join(", ") || "anyone";
	return html("span", { title: `You see what ${viewer} may read` }, muted(`${memberName(serverState)} `), roleBadge(serverState.role));
}

/** @type {string | undefined} */
let shownFor;
const forever = new AbortController().signal;
follow(forever, () => {
	update(find("#server-state", HTMLElement), serverStateLine());
	update(find("#alerts", HTMLElement), ...alerts());
	const state = serverState instanceof Refusal ? serverState.message : serverState && "serving";
	if (state !== shownFor) {
		shownFor = state;
		show();
	}
});
addEventListener("hashchange", show);
offerSignIn(() => {
	// What the last viewer could see goes at once.
	visit.abort();
	main.replaceChildren();
	shownFor = undefined;
	ask();
});
keepAsking(forever);
