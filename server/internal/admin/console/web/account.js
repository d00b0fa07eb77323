// Signing in and out.

import { setDigest } from "./api.js";
import { find } from "./dom.js";

/** @param {() => void} changed */
export function offerSignIn(changed) {
	const account = find("#account", HTMLButtonElement);
	const dialog = find("dialog", HTMLDialogElement);
	const form = find("dialog form", HTMLFormElement);
	let isSignedIn = false;

	/**
	 * @param {string | null} user
	 * @param {string} [password]
	 */
	function become(user, password) {
		isSignedIn = user !== null;
		setDigest(isSignedIn ? `${user}:${password}` : null);
		account.textContent = isSignedIn ? `Sign out ${user}` : "Sign in";
		account.title = isSignedIn ? `A password is tried only by each znode's ACL. You gave one for ${user}.` : "";
		changed();
	}

	find("#in-the-clear", HTMLElement).hidden = isSecureContext;
	find("#cancel", HTMLButtonElement).addEventListener("click", () => dialog.close());
	dialog.addEventListener("close", () => form.reset());
	account.addEventListener("click", () => (isSignedIn ? become(null) : dialog.showModal()));
	form.addEventListener("submit", (event) => {
		event.preventDefault();
		become(find("#user", HTMLInputElement).value, find("#password", HTMLInputElement).value);
		dialog.close();
	});
}
