import { counted } from '#base';
import type { Result } from '#schema';
import { dollars } from '../text.ts';
import type { Content } from './html.ts';
import { meter, note, table } from './widgets.ts';

/** What the run took from an earlier one, and what that saved. */
export function reuseSection({ reuse, stages }: Result): Content {
  if (!reuse) return null;
  const parts =
    stages.length > 0 ? stages.map((stage) => ({ prefix: `${stage.name} / `, ...stage })) : [{ prefix: '', reuse }];
  const rows = parts.flatMap((part) =>
    Object.entries(part.reuse?.columns ?? {}).map(([name, { reused, computed }]) => [
      part.prefix + name,
      reused,
      computed,
      meter('produced', reused, reused + computed),
    ]),
  );
  const { requests, total_tokens, cost_usd } = reuse.saved;
  const price = cost_usd ? `, ${dollars(cost_usd)}` : '';
  const savings = `${counted(requests, 'request')}, ${counted(total_tokens, 'token')}${price}`;
  // The page is shared, so it names the earlier run and not the place where it lies.
  const source = reuse.from.split(/[/\\]/).at(-1);
  const summary = [`Cells were taken from the run ${source}.`, requests > 0 && ` That saved about ${savings}.`];
  return [note(summary), table('Reuse by column', ['Column', 'Reused', 'Computed', 'Share reused'], rows)];
}
