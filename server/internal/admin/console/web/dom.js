// Builds elements. A string always becomes a text node, never markup.

/**
 * @typedef {Node | string | false | undefined} Content
 * @typedef {Record<string, string | number>} Attributes
 */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Content[]} children
 */
function fill(element, attributes, children) {
	for (const [name, value] of Object.entries(attributes)) {
		element.setAttribute(name, String(value));
	}
	for (const child of children) {
		if (child) {
			element.append(child);
		}
	}
	return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Content[]} children
 */
export function html(tag, attributes = {}, ...children) {
	return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} [attributes]
 * @param {Content[]} children
 */
export function svg(tag, attributes = {}, ...children) {
	return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Returns an element of index.html.
 * @template {Element} E
 * @param {string} selector
 * @param {new () => E} type
 */
export function find(selector, type) {
	const element = document.querySelector(selector);
	if (!(element instanceof type)) {
		throw new TypeError(`the page has no ${selector}`);
	}
	return element;
}

/**
 * Makes shown look like wanted, and keeps those of its nodes that can stay.
 * @param {Node} shown
 * @param {Node} wanted
 */
function morph(shown, wanted) {
	if (shown.isEqualNode(wanted)) {
		return;
	}
	// A control's listeners do not show, so only an equal one can stand for it.
	if (!(shown instanceof Element && wanted instanceof Element) || shown.tagName !== wanted.tagName || shown.matches("button, form")) {
		shown.parentNode?.replaceChild(wanted, shown);
		return;
	}
	for (const name of new Set([...shown.getAttributeNames(), ...wanted.getAttributeNames()])) {
		const value = wanted.getAttribute(name);
		if (value === null) {
			shown.removeAttribute(name);
		} else if (value !== shown.getAttribute(name)) {
			shown.setAttribute(name, value);
		}
	}
	update(shown, ...wanted.childNodes);
}

/**
 * Gives parent these children, changing only what differs. So the viewer keeps scroll, focus and selection.
 * @param {Element} parent
 * @param {Node[]} children
 */
export function update(parent, ...children) {
	const shown = [...parent.childNodes];
	for (const [i, child] of children.entries()) {
		const old = shown[i];
		if (old) {
			morph(old, child);
		} else {
			parent.append(child);
		}
	}
	for (const extra of shown.slice(children.length)) {
		extra.remove();
	}
}
