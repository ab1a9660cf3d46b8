import { type Field, getOwn, type PlainRow, type Row } from '#base';
import type { ProcessorConfig } from '#schema';
import type { OutputRows } from '../column.ts';
import { describeThrown } from '../error-place.ts';
import type { Plugins } from '../plugins.ts';
import type { Findings } from './findings.ts';
import { missingPlugin } from './missing-plugin.ts';
import { Courier } from './courier.ts';
import type { Step } from './step.ts';

function matchToInput(returned: unknown, input: OutputRows, courier: Courier<number>): OutputRows {
  if (!Array.isArray(returned)) throw courier.halt('must return the list of rows to keep.');
  if (returned.length > input.rows.length)
    throw courier.halt('returned more rows than it was given. It may only keep or remove rows.');
  const output: OutputRows = { rows: [], sources: [] };
  let previous = -1;
  for (const [index, row] of returned.entries()) {
    const origin = courier.originOf(row) ?? (returned.length === input.rows.length ? index : undefined);
    if (origin === undefined) {
      throw courier.halt(
        'removed rows and rebuilt the rest, so they match no input row. Return the rows given, or copies made with {...row}.',
      );
    }
    if (origin <= previous || origin >= input.rows.length)
      throw courier.halt('repeated or reordered rows. It may only keep or remove them.');
    output.rows.push(courier.receive(row as PlainRow, input.rows[origin] as Row));
    output.sources.push(input.sources[origin] as number);
    previous = origin;
  }
  return output;
}

export function pluginProcessor(
  config: Extract<ProcessorConfig, { processor_type: 'custom' }>,
  input: Field[],
  plugins: Plugins,
  path: string,
  findings: Findings,
): Step {
  const { processor_function: name } = config;
  const at = `${path}.processor_function`;
  const plugin = getOwn(plugins.processors ?? {}, name);
  if (typeof plugin?.process !== 'function') {
    findings.problem(at, missingPlugin('processors', name, plugins));
    return { fields: input };
  }
  const courier = new Courier<number>(`The processor "${config.name}"`, plugin, input, at, findings);
  const change = async (batch: OutputRows): Promise<OutputRows> => {
    if (batch.rows.length === 0) return batch;
    const sent = batch.rows.map((row, index) => courier.send(row, index));
    let returned: unknown;
    try {
      returned = await plugin.process(sent, { params: structuredClone(config.processor_params ?? {}) });
    } catch (error) {
      throw courier.halt(`threw ${describeThrown(error)}.`, error);
    }
    return matchToInput(returned, batch, courier);
  };
  return { fields: courier.fields, change };
}
