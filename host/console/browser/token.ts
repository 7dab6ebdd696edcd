// The token is kept in the storage of this origin, which other ports cannot read, and is sent only by `fetch`.
const KEY = "glovebox.token";

export const bearer = (token = localStorage.getItem(KEY)) => ({ Authorization: `Bearer ${token}` });

/** Takes the token out of the address bar. It is tried first, so that no other site's link can replace a good one. */
export async function takeToken(): Promise<boolean> {
  const token = /^#token=([\w-]+)/.exec(location.hash)?.[1];
  if (!token) return false;
  history.replaceState(null, "", location.pathname + location.search);
  const answer = await fetch("/api/read/limits", { headers: bearer(token) }).catch(() => undefined);
  if (answer?.ok) localStorage.setItem(KEY, token);
  return answer?.ok === true;
}
