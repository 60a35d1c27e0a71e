// The page's one place for a passing message. A new one replaces the last.
const SECONDS = 12;
let timer;

export function notify(text) {
  const notice = document.querySelector("#gridbox .notice");
  const hide = () => {
    notice.hidden = true;
  };
  notice.hidden = false;
  notice.querySelector("p").textContent = text;
  notice.querySelector("button").onclick = hide;
  clearTimeout(timer);
  timer = setTimeout(hide, SECONDS * 1000);
}

/** Do something that the user asked for, and tell them if it fails. */
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") notify(error.message);
  }
}
