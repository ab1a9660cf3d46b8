import { getOwn } from '#base';
import type { Fault } from '../contract.ts';

/** The proxy at `host` could not be reached. With no host, its address could not be read. */
export class ProxyError extends Error {
  readonly host: string | null;

  constructor(host: string | null, options?: ErrorOptions) {
    super('The proxy could not be reached.', options);
    this.host = host;
  }
}

const DETAIL_OF_CODE: Record<string, string> = {
  ECONNREFUSED: 'connection refused',
  ECONNRESET: 'connection reset',
  EPIPE: 'connection reset',
  UND_ERR_SOCKET: 'connection reset',
  UND_ERR_RES_CONTENT_LENGTH_MISMATCH: 'connection reset',
  UND_ERR_CONNECT_TIMEOUT: 'no connection within 10 s',
  UND_ERR_HEADERS_TIMEOUT: 'no reply in time',
  UND_ERR_BODY_TIMEOUT: 'a download that stalled',
  ENOTFOUND: 'host not found',
  EAI_AGAIN: 'host not found',
  EMFILE: 'too many open files',
};

type Named = Required<Pick<Fault, 'detail' | 'remedy'>>;

const UNKNOWN_AUTHORITY: Named = {
  detail: 'a certificate from an unknown authority',
  remedy: "If you trust that authority, such as your company's, set NODE_EXTRA_CA_CERTS to its PEM file",
};
const OUT_OF_DATE: Named = {
  detail: 'a certificate that has expired or is not yet valid',
  remedy: "Check this machine's clock, or have the server's certificate renewed",
};
const NOT_TLS: Named = {
  detail: 'an answer that is not TLS',
  remedy: 'If the server speaks plain HTTP, begin its address with http://',
};

const TLS_FAULTS: Record<string, Named> = {
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: UNKNOWN_AUTHORITY,
  UNABLE_TO_GET_ISSUER_CERT: UNKNOWN_AUTHORITY,
  UNABLE_TO_GET_ISSUER_CERT_LOCALLY: UNKNOWN_AUTHORITY,
  SELF_SIGNED_CERT_IN_CHAIN: UNKNOWN_AUTHORITY,
  DEPTH_ZERO_SELF_SIGNED_CERT: UNKNOWN_AUTHORITY,
  CERT_HAS_EXPIRED: OUT_OF_DATE,
  CERT_NOT_YET_VALID: OUT_OF_DATE,
  ERR_TLS_CERT_ALTNAME_INVALID: {
    detail: 'a certificate for another host',
    remedy: "Check the provider's endpoint, and whether this network wants you to sign in",
  },
  ERR_SSL_WRONG_VERSION_NUMBER: NOT_TLS,
  ERR_SSL_PACKET_LENGTH_TOO_LONG: NOT_TLS,
};

export const PROXY_WANTS_PASSWORD: Fault = {
  kind: 'unavailable',
  detail: 'HTTP 407, the proxy wants a user name and password',
  remedy: 'Set HTTPS_PROXY to http://USER:PASSWORD@HOST:PORT, with special characters percent-encoded',
};

/** What went wrong below HTTP. It never repeats the proxy's setting, which may hold a password. */
export function connectionFault(error: unknown): Fault {
  if (error instanceof ProxyError) return proxyFault(error);
  // undici gives the status of a refused tunnel in its message alone.
  const refusal = error instanceof Error && /^Proxy response \((\d+)\)/.exec(error.message);
  if (refusal) return tunnelFault(Number(refusal[1]));
  // Behind a proxy, undici wraps some errors in one of its own.
  const code = codeOf(error).startsWith('UND_ERR_PRX') ? codeOf((error as Error).cause) : codeOf(error);
  const named = /^[A-Z][A-Z0-9_]*$/.test(code) ? `connection error ${code}` : 'connection error';
  return { kind: 'unavailable', ...(getOwn(TLS_FAULTS, code) ?? { detail: getOwn(DETAIL_OF_CODE, code) ?? named }) };
}

function proxyFault({ host, cause }: ProxyError): Fault {
  if (host === null) {
    const remedy = 'Write it as http://HOST:PORT, with special characters in a password percent-encoded';
    return { kind: 'unavailable', detail: "HTTPS_PROXY is not a proxy's address", remedy };
  }
  const { detail, remedy } = connectionFault(cause);
  return {
    kind: 'unavailable',
    detail: `${detail} at the proxy ${host}`,
    remedy: `Check HTTPS_PROXY${remedy ? `. ${remedy}` : ''}`,
  };
}

function tunnelFault(status: number): Fault {
  if (status === 407) return PROXY_WANTS_PASSWORD;
  // A proxy that works answers 5xx when the provider is down.
  if (status >= 500 && status !== 501 && status !== 511) {
    return { kind: 'unavailable', detail: `HTTP ${status} from the proxy` };
  }
  return {
    kind: 'unavailable',
    detail: `HTTP ${status}, the proxy refuses the connection`,
    remedy: "Check HTTPS_PROXY, and have the provider's host allowed there or name it in NO_PROXY",
  };
}

function codeOf(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}
