/** The providers' batch APIs as a process meets them: slow, failing, and able to outlive whoever called them. */
import { sleep } from '#base';
import type { StreamTransport } from '#models';
import { BatchProvider, errorReply } from '../support/batch-provider.ts';
import type { Process } from './process.ts';
import { answerTo } from './scenarios.ts';
import type { World } from './world.ts';

const JOB_MS = 4000;
/** Within the time that the engine gives a job to show in the provider's list. */
const LONGEST_TRAVEL_MS = 20_000;
const MOST_FAULTS_PER_LINE = 2;

export const BATCH_PROVIDERS = ['openai', 'anthropic'].map((provider_type) => ({
  name: provider_type,
  provider_type,
  endpoint: 'http://127.0.0.1:9/v1',
  batch_api: true,
}));

export class BatchApis {
  readonly provider = new BatchProvider();
  /** Prompts that were billed again, though no damage had taken their rows. Overlapping steps are no excuse here. */
  readonly billedTwice: string[] = [];
  readonly #billed = new Set<string>();
  readonly #world: World;

  constructor(world: World) {
    const { provider } = this;
    this.#world = world;
    provider.now = () => world.clock.now();
    provider.isDue = ({ createdAt }) => world.clock.now() - createdAt >= JOB_MS;
    provider.validate = () => (world.strikes('throttle') ? [{ code: 'token_limit_exceeded' }] : []);
    provider.script = ({ prompt, repeat }) => {
      if (repeat < MOST_FAULTS_PER_LINE && answerTo(prompt) !== null && world.strikes('unavailable')) {
        return (['missing', 'expired', { status: 500 }] as const)[Math.floor(world.random() * 3)];
      }
      const text = answerTo(prompt);
      if (text === null) return { status: 400 };
      if (this.#billed.has(prompt)) this.billedTwice.push(prompt);
      this.#billed.add(prompt);
      world.answered.push(prompt);
      return { text };
    };
    provider.intercept = ({ url }, serve) => {
      if (world.strikes('unavailable')) return errorReply(url.includes('messages') ? 'anthropic' : 'openai', 503);
      const reply = serve();
      return world.strikes('lostReply') ? 'lost' : reply;
    };
  }

  forgetBilled() {
    this.#billed.clear();
  }

  transportFor(process: Process): StreamTransport {
    const world = this.#world;
    return async (request, bounds) => {
      const name = `${request.method} ${request.path}`;
      let body = '';
      for await (const chunk of typeof request.body === 'object' ? request.body : [request.body ?? '']) body += chunk;
      if (world.crashesHere(process, `with ${name} on its way`)) process.kill();
      await sleep(world.clock, world.random() * (world.strikes('stall') ? LONGEST_TRAVEL_MS : 100));
      world.note(`provider gets ${name}`);
      const response = await this.provider.transport({ ...request, body }, bounds);
      if (world.strikes('pause')) process.pause(world.random() * 30_000);
      await process.wait(world.random() * 100);
      return response;
    };
  }
}
