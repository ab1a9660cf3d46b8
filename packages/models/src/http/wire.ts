import type { Fault } from '../contract.ts';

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

export interface StreamedRequest extends Omit<WireRequest, 'method' | 'body'> {
  method: 'GET' | 'POST' | 'DELETE';
  body?: string | AsyncIterable<string> | undefined;
}

export interface StreamedResponse extends Omit<HttpResponse, 'body'> {
  /** It must be read, at least in part. It throws if the connection fails. */
  body: AsyncIterable<Buffer>;
}

export type StreamTransport = (request: StreamedRequest, bounds: Bounds) => Promise<StreamedResponse | Fault>;
