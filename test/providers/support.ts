import { onTestFinished } from 'vitest';
import { Fanmill, type JobOptions } from '#fanmill';
import { stdioProvider } from '../support/mcp-server.mjs';
import { type Handler, startModelServer } from '../support/model-server.ts';
import { type JobShape, jobOf, textColumn } from '../support/virtual-run.ts';

export const FACTS = {
  type: 'object',
  properties: { size: { type: 'integer', minimum: 1 }, note: { type: 'string' } },
  required: ['size'],
};

export function structuredColumn(output_format: object = FACTS, name = 'facts') {
  return { ...textColumn(name), column_type: 'llm-structured', output_format };
}

export const TOOL_COLUMN = { ...textColumn('text'), tool_alias: 'tools' };

export function anthropicSays(content: object[], fields: object = {}) {
  const usage = { input_tokens: 10, output_tokens: 5 };
  return { body: { type: 'message', content, stop_reason: 'end_turn', usage, ...fields } };
}

export function responsesSays(output: object[], fields: object = {}) {
  const usage = { input_tokens: 10, output_tokens: 5 };
  return { body: { object: 'response', status: 'completed', error: null, output, usage, ...fields } };
}

export function outputText(text: string, fields: object = {}) {
  const content = [{ type: 'output_text', text, annotations: [] }];
  return { type: 'message', id: 'msg_1', role: 'assistant', status: 'completed', content, ...fields };
}

/** The SDK with one provider, `local`, on a scripted server. Its model skips the health check. */
export async function onServer(handler: Handler, provider: object = {}, finished = onTestFinished) {
  const server = await startModelServer(handler);
  finished(server.close);
  const providers = [{ name: 'local', endpoint: server.url, ...provider }];
  const fanmill = new Fanmill({ providers: { providers, mcp_providers: [{ name: 'glossary', ...stdioProvider }] } });
  function job({ model = 'm', ...shape }: Partial<JobShape> & { model?: string } = {}) {
    const { config, ...settings } = jobOf({ rows: 1, capture_terminal_failures: true, ...shape });
    const model_configs = [{ ...config.model_configs[0], model, skip_health_check: true }];
    const tool_configs = [{ tool_alias: 'tools', providers: ['glossary'] }];
    return { ...settings, config: { ...config, model_configs, tool_configs } };
  }
  /** A preview of every row, whether or not any came of it. */
  async function run(shape: Parameters<typeof job>[0] = {}, options: JobOptions = {}) {
    const previewed = fanmill.preview(job(shape), { num_records: shape.rows ?? 1, ...options });
    const { result, records = [] } = await previewed.catch((error) => (error.result ? error : Promise.reject(error)));
    return { result, records, warnings: result.warnings.map(({ code }) => code) };
  }
  return { server, fanmill, job, run };
}
