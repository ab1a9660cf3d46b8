import { Agent, request } from 'node:http';
import { endpoint, runChains } from './chain.mjs';

const options = {
  method: 'POST',
  agent: new Agent({ keepAlive: true, maxFreeSockets: Infinity }),
  headers: { 'content-type': 'application/json' },
};

await runChains(
  () => (body) =>
    new Promise((resolve, reject) => {
      request(endpoint, options, (response) => {
        let received = '';
        response
          .setEncoding('utf8')
          .on('data', (chunk) => (received += chunk))
          .on('end', () => resolve(received));
      })
        .on('error', reject)
        .end(body);
    }),
);
