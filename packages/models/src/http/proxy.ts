import { type buildConnector, EnvHttpProxyAgent, Pool } from 'undici';
import { ProxyError } from './connection-faults.ts';
import { NO_TIMEOUTS } from './origins.ts';
import type { Origin } from './sockets.ts';

const PROXY_SCHEMES = ['http:', 'https:', 'socks:', 'socks5:'];
const CURL_PROXY_PORT = 1080;

/** Takes the values of `HTTPS_PROXY` and `NO_PROXY`. Throws a `ProxyError` if the proxy's address makes no sense. */
export function proxiedOrigin(proxy: string, except: string): Origin {
  const options = {
    ...NO_TIMEOUTS,
    connections: 1,
    httpProxy: '',
    httpsProxy: proxyUrl(proxy).href,
    noProxy: except,
    clientFactory: proxyClient,
  };
  return { idle: [], connect: () => new EnvHttpProxyAgent(options) };
}

/** As in curl, an address with no scheme is an HTTP proxy's. */
function proxyUrl(setting: string): URL {
  const text = setting.trim();
  const hasScheme = text.includes('://');
  const url = URL.parse(hasScheme ? text : `http://${text}`);
  if (!url || !PROXY_SCHEMES.includes(url.protocol) || !isDecodable(url.username + url.password)) {
    throw new ProxyError(null);
  }
  if (!hasScheme && !/:\d+\/?$/.test(text)) url.port = String(CURL_PROXY_PORT);
  return url;
}

function isDecodable(text: string): boolean {
  try {
    decodeURIComponent(text);
    return true;
  } catch {
    return false;
  }
}

/** Marks a failure to reach the proxy, which would otherwise read as the provider's. */
function proxyClient(url: URL, options: object): Pool {
  const { connect } = options as { connect: buildConnector.connector };
  return new Pool(url, {
    connect: (target, done) =>
      // undici names even an IP address to TLS, which Node warns of.
      connect({ ...target, servername: undefined }, (...outcome) => {
        if (outcome[0]) done(new ProxyError(url.host, { cause: outcome[0] }), null);
        else done(...outcome);
      }),
  });
}
