import type { ErrorInfo } from "../../../src/errors.ts";
import type { Changes, Uploads } from "../changes.ts";
import type { Operation } from "../operation.ts";
import type { Reads } from "../reads.ts";

/** The token is kept in the storage of this origin, which other ports cannot read, and is sent only by `fetch`. */
const KEY = "glovebox.token";

const bearer = (token = localStorage.getItem(KEY)) => ({ Authorization: `Bearer ${token}` });

/** Takes the token out of the address bar. It is tried first, so that no other site's link can replace a good one. */
export async function takeToken(): Promise<boolean> {
  const token = /^#token=([\w-]+)/.exec(location.hash)?.[1];
  if (!token) return false;
  history.replaceState(null, "", location.pathname + location.search);
  const answer = await fetch("/api/read/limits", { headers: bearer(token) }).catch(() => undefined);
  if (answer?.ok) localStorage.setItem(KEY, token);
  return answer?.ok === true;
}

export type ArgsOf<Each> = Each extends Operation<infer Args, unknown> ? Args : never;
export type ResultOf<Each> = Each extends Operation<unknown, infer Result> ? Result : never;
export type Read<Name extends keyof Reads> = ResultOf<Reads[Name]>;

export type Problem = Omit<ErrorInfo, "code"> & { code?: string };

export const problemOf = (thrown: unknown): Problem =>
  thrown instanceof Error ? ((thrown.cause as Problem | undefined) ?? thrown) : { message: String(thrown) };

/** Tells of `locked`, when the token is refused, and of `changed`, after which what is on show may be out of date. */
export const news = new EventTarget();

async function send<Result>(path: string, init: RequestInit): Promise<Result> {
  const answer = await fetch(`/api/${path}`, { ...init, headers: bearer() }).catch(() => {
    throw new Error("The console does not answer. If it has ended, run glovebox console and open the new address.");
  });
  if (answer.status === 401) news.dispatchEvent(new Event("locked"));
  const body = await answer.json();
  if (!answer.ok) throw new Error(body.error.message, { cause: body.error });
  return body;
}

const post = <Result>(path: string, body: BodyInit, signal?: AbortSignal) =>
  send<Result>(path, { method: "POST", body, signal }).finally(() => news.dispatchEvent(new Event("changed")));

const query = (args: unknown) => `?args=${encodeURIComponent(JSON.stringify(args))}`;

export function read<Name extends keyof Reads>(name: Name, args: ArgsOf<Reads[Name]>, signal?: AbortSignal) {
  return send<Read<Name>>(`read/${name}${query(args)}`, { signal });
}

export function change<Name extends keyof Changes>(name: Name, args: ArgsOf<Changes[Name]>, signal?: AbortSignal) {
  return post<ResultOf<Changes[Name]>>(`change/${name}`, JSON.stringify(args), signal);
}

export function upload<Name extends keyof Uploads>(
  name: Name,
  args: ArgsOf<Uploads[Name]>,
  file: Blob,
  signal?: AbortSignal,
) {
  return post<ResultOf<Uploads[Name]>>(`upload/${name}${query(args)}`, file, signal);
}
