// The page's address, which is all in the fragment: #/znodes?path=/app

/** The parts of a query that are cursors. */
export const FIRST_PAGE = { after: "", upTo: "", watchedAfter: "", watchedUpTo: "" };

/**
 * @param {string} page
 * @param {Record<string, string>} [query] Empty values are left out.
 */
export function href(page, query = {}) {
	const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== ""));
	return `#/${page}${search.size > 0 ? "?" : ""}${search.toString().replaceAll("%2F", "/")}`;
}

export function currentRoute() {
	const [, page = "", search] = /^#\/?([^?]*)(.*)/.exec(location.hash) ?? [];
	return { page, query: Object.fromEntries(new URLSearchParams(search)) };
}

/** The point in the past that the page shows, or "". */
export function currentPoint() {
	return currentRoute().query.at ?? "";
}

/** Reads the current page afresh. */
export function reload() {
	dispatchEvent(new HashChangeEvent("hashchange"));
}

/**
 * Goes to an address, even if it is the current one.
 * @param {string} to
 */
export function go(to) {
	const from = location.hash;
	location.hash = to;
	if (location.hash === from) {
		reload();
	}
}
