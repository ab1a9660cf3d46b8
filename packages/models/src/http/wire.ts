export type ResponseHeaders = Readonly<Record<string, string | string[] | undefined>>;

export interface WireRequest {
  method: 'GET' | 'POST';
  origin: string;
  /** With the query. */
  path: string;
  headers: Record<string, string>;
  body?: string | Uint8Array;
}

export interface HttpResponse {
  status: number;
  headers: ResponseHeaders;
  body: Buffer;
}

export interface Bounds {
  timeoutMs: number;
  abort: AbortSignal;
}

/** The values of `HTTPS_PROXY` and `NO_PROXY`. */
export interface HttpsProxy {
  url: string;
  except: string;
}
