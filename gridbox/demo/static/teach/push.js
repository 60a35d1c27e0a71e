// The dialog that pushes a model to the Hub, with the visitor's own sign-in or token.
import { request } from "../shared/api.js";
import { make } from "../shared/dom.js";
import { notify } from "../shared/notice.js";
import { showAccount } from "./account.js";
import { showDialog } from "./dialogs.js";

export async function showPush(number, path, account) {
  const closing = new AbortController();
  const needsSignIn = Boolean(account) && !account.name;
  await showDialog("push", (parts) => {
    const setState = (isBusy, ...outcome) => {
      parts.push.disabled = isBusy || needsSignIn;
      parts.close.textContent = isBusy ? "Cancel" : "Close";
      parts.outcome.replaceChildren(...outcome);
    };
    parts.title.textContent = `Push model ${number} to the Hub`;
    parts.tokenField.hidden = Boolean(account);
    parts.token.value = "";
    if (account?.name) parts.repository.value ||= `${account.name}/my-model`;
    showAccount(parts.signIn, needsSignIn ? account : null);
    setState(false, needsSignIn ? "Sign in first. Your work will be here when you come back." : "");

    parts.form.onsubmit = async (event) => {
      event.preventDefault();
      setState(true, "Pushing…");
      const json = {
        repository: parts.repository.value,
        public: parts.isPublic.checked,
        token: parts.token.value,
      };
      try {
        const { address } = await request(`${path}/push`, { method: "POST", json, signal: closing.signal });
        setState(
          false,
          "Pushed to ",
          make("a", { href: address, target: "_blank", rel: "noopener" }, address),
        );
      } catch (error) {
        if (closing.signal.aborted) notify("Cancelled. If the upload had begun, it may still arrive.");
        else setState(false, error.message);
      }
    };
  });
  closing.abort();
}
