// What this browser keeps. Storage can be forbidden or full, and the page has to work all the same.
const PREFIX = "gridbox:";

export function stored(key) {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + key));
  } catch {
    return null;
  }
}

/** Keep a value, or forget it if it is null. Return whether that worked. */
export function store(key, value) {
  try {
    if (value === null) localStorage.removeItem(PREFIX + key);
    else localStorage.setItem(PREFIX + key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

export function storedKeys(start) {
  try {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX + start));
    return keys.map((key) => key.slice(PREFIX.length));
  } catch {
    return [];
  }
}

/** Return the random key by which the server knows this browser's project. */
export function visitorKey() {
  const key = stored("visitor") ?? keyInCookie() ?? randomKey();
  store("visitor", key);
  // Local storage belongs to one port, and a restarted server may take another. A cookie spans them.
  if (["127.0.0.1", "localhost"].includes(location.hostname)) {
    // biome-ignore lint/suspicious/noDocumentCookie: Safari has no cookieStore on http://127.0.0.1
    document.cookie = `gridbox-visitor=${key}; max-age=${400 * 24 * 3600}; path=/; samesite=strict`;
  }
  return key;
}

function keyInCookie() {
  return document.cookie.match(/gridbox-visitor=([0-9a-f]{32})/)?.[1];
}

function randomKey() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
