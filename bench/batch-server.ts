/** The tests' batch provider in a process of its own. It prints its port, and ends when its standard input closes. */
import type { AddressInfo } from 'node:net';
import { BatchProvider } from '../test/support/batch-provider.ts';

const provider = new BatchProvider();
provider.script = ({ prompt }) => ({ text: prompt.slice(0, 400) });
provider.intercept = (_, serve) => {
  provider.requests.length = 0;
  return serve();
};
const server = provider.httpServer();
server.listen(0, '127.0.0.1', () => console.log((server.address() as AddressInfo).port));
process.stdin.resume().on('end', () => process.exit());
