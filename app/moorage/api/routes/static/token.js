// The bearer token: asked for when the service refuses, and kept for this tab only.

import { byId } from "./dom.js";

const KEY = "moorage.token";
let asking = null;

export const storedToken = () => sessionStorage.getItem(KEY);

/** Resolve when a token has been given. Requests that are refused together share one prompt. */
export function askForToken() {
  asking ??= new Promise((resolve) => {
    const form = byId("sign-in");
    form.hidden = false;
    byId("token-refused").hidden = !storedToken();
    byId("token").focus();
    form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(KEY, byId("token").value.trim());
      form.reset();
      form.hidden = true;
      asking = null;
      resolve();
    };
  });
  return asking;
}
