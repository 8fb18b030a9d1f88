// Calls to the server. The key is kept until the tab closes.

const TIMEOUT_MS = 20_000;

export const storedKey = () => sessionStorage.getItem("key");

/** Gives {status, body}, with a status of 0 if nothing answered. */
export async function call(path, { key = storedKey(), body } = {}) {
  // A header holds bytes, and the server compares the key's UTF-8.
  const headers = key ? { authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}` } : {};
  const post = body && { method: "POST", body: JSON.stringify(body) };
  try {
    const response = await fetch(path, { ...post, headers, cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
    return { status: response.status, body: await response.json() };
  } catch {
    return { status: 0 };
  }
}

export const isLocked = (status) => status === 401 || status === 403;

export const curl = (method, path, body) =>
  `curl -X ${method} ${new URL(path, location.href)} \\\n  -H 'content-type: application/json' \\\n` +
  (storedKey() ? `  -H "authorization: Bearer $C3BANDIT_ADMIN_KEY" \\\n` : "") +
  `  -d '${JSON.stringify(body)}'`;
