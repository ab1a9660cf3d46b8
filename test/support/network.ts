/** What stands between a run and its provider: TLS with an authority of our own, and a proxy. All on loopback. */
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import { onTestFinished } from 'vitest';
import { folderWith } from './cli.ts';
import { listenOnLoopback } from './loopback.ts';

/** Listens until the test ends, and gives the `host:port`. */
export async function listening(server: Server): Promise<string> {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket));
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return listenOnLoopback(server);
}

function splice(socket: NodeJS.ReadWriteStream & { destroy(): void }, host: string) {
  const onward = connect(Number(host.split(':')[1]), '127.0.0.1');
  onward.on('error', () => socket.destroy());
  socket.on('error', () => onward.destroy());
  socket.pipe(onward).pipe(socket);
}

export function certificateAuthority() {
  const cwd = folderWith();
  const openssl = (line: string) => execFileSync('openssl', line.split(' '), { cwd, stdio: 'pipe' });
  const newKey = '-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes';
  openssl(`req -x509 ${newKey} -keyout ca.key -out ca.pem -subj /CN=Authority -days 2`);

  /** Puts TLS in front of a plain server, and gives the new URL. */
  async function secure(url: string, name = 'IP:127.0.0.1') {
    const signed = `-CA ca.pem -CAkey ca.key -addext subjectAltName=${name} -addext basicConstraints=CA:FALSE`;
    openssl(`req -x509 ${newKey} -keyout key.pem -out cert.pem -subj /CN=Server -days 2 ${signed}`);
    const [key, cert] = ['key.pem', 'cert.pem'].map((file) => readFileSync(join(cwd, file)));
    const { host, pathname } = new URL(url);
    return `https://${await listening(createTlsServer({ key, cert }, (socket) => splice(socket, host)))}${pathname}`;
  }
  return { file: join(cwd, 'ca.pem'), secure };
}

/** A proxy that tunnels to loopback ports. With `login` it wants that `user:password`; with `status` it refuses all. */
export async function startProxy({ login, status }: { login?: string; status?: number } = {}) {
  const tunnels: string[] = [];
  const server = createServer().on('connect', ({ url = '', headers }, socket) => {
    const isStranger = login && headers['proxy-authorization'] !== `Basic ${Buffer.from(login).toString('base64')}`;
    const refusal = isStranger ? 407 : status;
    if (refusal) return void socket.on('error', () => {}).end(`HTTP/1.1 ${refusal} No\r\n\r\n`);
    tunnels.push(url);
    socket.write('HTTP/1.1 200 Connected\r\n\r\n');
    splice(socket, url);
  });
  return { host: await listening(server), tunnels };
}
