// The link to sign in with Hugging Face, on a Space. Gradio serves both addresses.
const BACK = new URLSearchParams({ _target_url: "/#teach" });

/** `account` is null where there is no signing in, and its `name` is null until the visitor has. */
export function showAccount(link, account) {
  link.hidden = !account;
  link.href = `${account?.name ? "logout" : "login/huggingface"}?${BACK}`;
  link.textContent = account?.name ? `Sign out ${account.name}` : "Sign in";
  // A Space's frame does not scroll unless asked, and the Hub's page is longer than ours.
  link.onclick = () => parent.postMessage({ type: "SET_SCROLLING", enabled: true }, "*");
}
