import { type Field, getOwn, type PlainRow, type Row } from '#base';
import type { ProcessorConfig } from '#schema';
import type { OutputRows } from '../column.ts';
import { describeThrown } from '../error-place.ts';
import type { Plugins } from '../plugins.ts';
import type { Findings } from './findings.ts';
import { missingPlugin } from './missing-plugin.ts';
import { Reshaper } from './reshape.ts';
import type { Step } from './step.ts';

function matchToInput(returned: unknown, input: OutputRows, reshaper: Reshaper<number>): OutputRows {
  if (!Array.isArray(returned)) throw reshaper.halt('must return the list of rows to keep.');
  if (returned.length > input.rows.length)
    throw reshaper.halt('returned more rows than it was given. It may only keep or remove rows.');
  const output: OutputRows = { rows: [], sources: [] };
  let previous = -1;
  for (const [index, row] of returned.entries()) {
    const origin = reshaper.originOf(row) ?? (returned.length === input.rows.length ? index : undefined);
    if (origin === undefined) {
      throw reshaper.halt(
        'removed rows and rebuilt the rest, so they match no input row. Return the rows given, or copies made with {...row}.',
      );
    }
    if (origin <= previous || origin >= input.rows.length)
      throw reshaper.halt('repeated or reordered rows. It may only keep or remove them.');
    output.rows.push(reshaper.receive(row as PlainRow, input.rows[origin] as Row));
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
  const reshaper = new Reshaper<number>(`The processor "${config.name}"`, plugin, input, at, findings);
  const change = async (batch: OutputRows): Promise<OutputRows> => {
    if (batch.rows.length === 0) return batch;
    const sent = batch.rows.map((row, index) => reshaper.send(row, index));
    let returned: unknown;
    try {
      returned = await plugin.process(sent, { params: structuredClone(config.processor_params ?? {}) });
    } catch (error) {
      throw reshaper.halt(`threw ${describeThrown(error)}.`, error);
    }
    return matchToInput(returned, batch, reshaper);
  };
  return { fields: reshaper.fields, change };
}
