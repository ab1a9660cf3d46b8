import { type Field, getOwn, type PlainRow, type Row } from '#base';
import { InvalidJobError } from '#schema';
import type { CompileContext } from '../column.ts';
import { describeThrown } from '../error-place.ts';
import type { CallbackPlugin } from '../plugins.ts';
import { Findings } from './findings.ts';
import { missingPlugin } from './missing-plugin.ts';
import { Courier } from './courier.ts';
import { stagePath } from './stage-path.ts';

interface Traced<T> {
  row: Row;
  origin: T;
}

type StageInfo = Parameters<CallbackPlugin['select']>[1];

/** A stage's `on_success`, with its output's columns known beforehand. */
export interface Callback {
  fields: Field[];
  /** Throws a `Halt` with `processor_failed`. What `rows` itself throws passes through. */
  run<T>(rows: AsyncIterable<Traced<T>>, info: StageInfo): AsyncIterable<Traced<T>>;
}

/** It travels with its row, so memory holds only the rows that the plugin does. */
type Ticket = Traced<unknown> & { used: boolean };

async function* select(
  plugin: CallbackPlugin,
  courier: Courier<Ticket>,
  rows: AsyncIterable<Traced<unknown>>,
  info: StageInfo,
): AsyncGenerator<PlainRow> {
  const readErrors: unknown[] = [];
  async function* send(): AsyncGenerator<PlainRow> {
    try {
      for await (const { row, origin } of rows) yield courier.send(row, { row, origin, used: false });
    } catch (error) {
      readErrors.push(error);
      throw error;
    }
  }
  const sent = send();
  try {
    yield* await plugin.select(sent, { ...info });
  } catch (error) {
    if (readErrors.length === 0) throw courier.halt(`threw ${describeThrown(error)}, or did not return rows.`, error);
  } finally {
    await sent.return(undefined);
  }
  // Even if the plugin caught it: what it chose from was not the whole output.
  if (readErrors.length > 0) throw readErrors[0];
}

export function compileCallback(name: string, inputFields: readonly Field[], context: CompileContext): Callback {
  const path = stagePath(context, 'on_success');
  const plugin = getOwn(context.plugins.callbacks ?? {}, name);
  if (typeof plugin?.select !== 'function') {
    throw new InvalidJobError({ path, message: missingPlugin('callbacks', name, context.plugins) });
  }
  const findings = new Findings(context);
  const subject = `The callback "${name}"`;
  const courier = new Courier<Ticket>(subject, plugin, inputFields, path, findings);
  if (courier.fields.length === 0) findings.lackingColumn(path, `${subject} removes every column. Keep at least one.`);
  if (findings.problems.length > 0) throw new InvalidJobError(findings.problems);
  return {
    fields: courier.fields,
    async *run<T>(rows: AsyncIterable<Traced<T>>, info: StageInfo) {
      for await (const returned of select(plugin, courier, rows, info)) {
        const ticket = courier.originOf(returned);
        if (!ticket)
          throw courier.halt(
            'gave a row that matches no input row. Give the rows themselves, or copies made with {...row}.',
          );
        if (ticket.used)
          throw courier.halt('gave the same row twice. To repeat rows, raise num_records in the next stage.');
        ticket.used = true;
        yield { row: courier.receive(returned, ticket.row), origin: ticket.origin as T };
      }
    },
  };
}
