// Keeps the viewer's place on each page, for Back and Refresh.

/** @typedef {{top: number, lefts: number[], focus?: string}} Place */

/** @type {Map<number, Place>} By the number in each entry of the tab's history. */
const places = new Map();
/** @type {number | undefined} */
let shown;

history.scrollRestoration = "manual";

/** @param {Element} main */
function focusSelector(main) {
	const focused = document.activeElement;
	if (!focused || !main.contains(focused)) {
		return undefined;
	}
	return focused.id ? `#${CSS.escape(focused.id)}` : `[href="${CSS.escape(focused.getAttribute("href") ?? "")}"]`;
}

/**
 * Shows a page where the viewer left it, or else from its top. The keyboard then stays on a control that both pages have, such as "Next".
 * @param {HTMLElement} main
 * @param {Node} content
 */
export function turnPage(main, content) {
	const left = { top: scrollY, lefts: [...main.querySelectorAll(".scrolls")].map((e) => e.scrollLeft), focus: focusSelector(main) };
	if (shown !== undefined && main.hasChildNodes()) {
		places.set(shown, left);
	}
	const entry = typeof history.state === "number" ? history.state : Math.random();
	history.replaceState(entry, "");
	const { top, lefts, focus } = places.get(entry) ?? { top: 0, lefts: [], focus: left.focus };
	shown = entry;

	main.replaceChildren(content);
	scrollTo(0, top);
	for (const [i, element] of main.querySelectorAll(".scrolls").entries()) {
		element.scrollLeft = lefts[i] ?? 0;
	}
	const successor = focus && (main.querySelector(focus) ?? main);
	if (successor instanceof HTMLElement) {
		successor.focus({ preventScroll: true });
	}
	if (successor instanceof HTMLInputElement) {
		successor.selectionStart = successor.value.length;
	}
}
