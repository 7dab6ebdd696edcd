// What the two halves of `fetch` say to each other. The kernel makes single requests, and follows no redirect.

export interface RequestHead {
  url: string;
  method: string;
  headers: [string, string][];
  hasBody: boolean;
  /** The origins whose redirects led here. */
  via: string[];
  /** For a client other than `fetch`: no header is added, and the response's headers describe the body as it is given. */
  isVerbatim?: boolean | undefined;
}

export interface ResponseHead {
  status: number;
  statusText: string;
  headers: [string, string][];
}

/** The network failed. That is no refusal, so the plugin gets the `TypeError` that the standard asks for. */
export interface NetworkFailure {
  failure: { code: string; message: string };
}

export const MAX_REDIRECTS = 20;
