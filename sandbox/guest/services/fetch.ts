import { MAX_REDIRECTS, type RequestHead, type ResponseHead } from "../../../src/protocol/network.ts";
import { RequestBody } from "./fetch-body.ts";
import { type Carrier, takeTurn } from "./fetch-carrier.ts";
import { fetchFailed, Transfer } from "./fetch-transfer.ts";

const REDIRECTS = [301, 302, 303, 307, 308];
const BODILESS = [204, 205, 304];

/** The standard `fetch`. The kernel makes each request, if the plugin may; redirects are followed from here. */
export async function fetchThroughKernel(carrier: Carrier, request: Request): Promise<Response> {
  if (request.integrity) throw new TypeError("fetch cannot check integrity here. Hash the body with crypto.subtle.");
  const url = request.url.replace(/#.*/s, "");
  if (url.startsWith("data:")) return withOrigin(readDataUrl(url), url, false);
  const body = request.body ? new RequestBody(request.body) : undefined;
  let head: RequestHead = { url, method: request.method, headers: [...request.headers], hasBody: !!body, via: [] };
  await body?.readAhead();
  if (body?.length !== undefined) {
    head.headers = [
      ...head.headers.filter(([name]) => name !== "content-length"),
      ["content-length", `${body.length}`],
    ];
  }

  for (;;) {
    const transfer = new Transfer(carrier, request);
    const turn = takeTurn(carrier.call);
    try {
      await transfer.during(turn);
      const response = await transfer.send(head, head.hasBody ? body : undefined);
      const location = response.headers.find(([name]) => name === "location")?.[1];
      if (!REDIRECTS.includes(response.status) || location === undefined || request.redirect === "manual") {
        return toResponse(head, response, transfer);
      }
      transfer.close();
      if (request.redirect === "error") throw badRedirect('the request has redirect: "error"');
      head = redirect(head, response.status, location);
      if (head.hasBody && body?.length === undefined) throw badRedirect("a streamed body cannot be sent again");
    } catch (error) {
      transfer.close();
      body?.cancel();
      throw error;
    } finally {
      void turn.then((end) => end());
    }
  }
}

function badRedirect(why: string): TypeError {
  return fetchFailed({ code: "BAD_REDIRECT", message: `A redirect was not followed: ${why}.` });
}

function redirect({ url, method, headers, hasBody, via }: RequestHead, status: number, location: string): RequestHead {
  if (via.length === MAX_REDIRECTS) throw badRedirect(`there have been ${MAX_REDIRECTS} already`);
  // Headers arrive byte for byte, and servers write a location in UTF-8.
  const escaped = location.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`);
  const next = URL.canParse(escaped, url) ? new URL(escaped, url) : undefined;
  if (!next || !/^https?:$/.test(next.protocol)) throw badRedirect("it does not lead to an http or https URL");
  next.hash = "";
  const { origin } = new URL(url);
  const toGet = status === 303 ? method !== "HEAD" : status < 303 && method === "POST";
  const isDropped = (name: string) =>
    (toGet && name.startsWith("content-")) || (origin !== next.origin && /^(authorization|cookie)$/.test(name));
  return {
    url: next.href,
    method: toGet ? "GET" : method,
    headers: headers.filter(([name]) => !isDropped(name)),
    hasBody: hasBody && !toGet,
    via: [...via, origin],
  };
}

function toResponse({ url, method, via }: RequestHead, head: ResponseHead, transfer: Transfer): Response {
  const isEmpty = method === "HEAD" || BODILESS.includes(head.status);
  if (isEmpty) transfer.close();
  // Servers do send statuses such as 999, which the constructor refuses.
  const response = new Response(isEmpty ? null : transfer.stream(), { ...head, status: Math.min(head.status, 599) });
  return withOrigin(response, url, via.length > 0, head.status);
}

/** The constructor cannot set these. */
function withOrigin(response: Response, url: string, redirected: boolean, status = response.status): Response {
  const clone = () => withOrigin(Response.prototype.clone.call(response), url, redirected, status);
  for (const [name, value] of Object.entries({ url, redirected, status, type: "basic", clone })) {
    Object.defineProperty(response, name, { value, configurable: true, writable: name === "clone" });
  }
  return response;
}

/** Packages carry WebAssembly this way. It reaches nothing, so it needs no permission. */
function readDataUrl(url: string): Response {
  const [, type, base64, data] = /^data:([^,]*?)(;base64)?,(.*)$/is.exec(url) ?? [];
  if (data === undefined) throw fetchFailed({ code: "BAD_URL", message: "A data URL needs a comma." });
  const text = data.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
  const binary = base64 ? atob(text) : text;
  const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
  return new Response(bytes, { statusText: "OK", headers: { "content-type": type || "text/plain;charset=US-ASCII" } });
}
