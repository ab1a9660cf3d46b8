import { type Row, setOwn } from '#base';
import { CellError } from '#schema';
import { compileTemplate, RenderError, type Template, TemplateSyntaxError } from '#template';
import type { Cell } from '../column.ts';
import { otherSampler } from './common/references.ts';
import { refuse, type Site } from './common/sampler.ts';
import { timePattern, timeWriter } from './time/strftime.ts';
import { isTimeSampler, timesOf } from './time/time-column.ts';

export interface Condition {
  requires: readonly string[];
  holds(row: Row, cell: Cell): boolean;
}

function parse(expression: string, { path, samplers }: Site): Template {
  try {
    return compileTemplate(`{{ ${expression} }}`, { decode: false, columns: samplers.keys() });
  } catch (error) {
    if (!(error instanceof TemplateSyntaxError)) throw error;
    return refuse(path, `A condition is a Jinja expression without braces, such as kind == 'a'. ${error.message}`);
  }
}

/** Conditions see dates in ISO form, whatever their column's `convert_to`. */
function isoView(names: readonly string[], site: Site): (row: Row) => Row {
  const toIso = timeWriter(timePattern(null, site.path));
  const formatted = names.flatMap((name) => {
    const config = otherSampler(name, site, site.path);
    const read = isTimeSampler(config) && config.convert_to !== null ? timesOf(config, site) : null;
    return read ? [{ name, read }] : [];
  });
  if (formatted.length === 0) return (row) => row;
  return (row) => {
    const view = { ...row };
    for (const { name, read } of formatted) setOwn(view, name, toIso(read(row[name])));
    return view;
  };
}

/** A key of `conditional_params`. It holds when it renders as `True`. */
export function compileCondition(expression: string, site: Site): Condition {
  const template = parse(expression, site);
  if (template.readsWholeRow) refuse(site.path, 'A condition must name each sampler that it reads, as in row["name"].');
  const view = isoView(template.names, site);
  // A random condition is independent of the others, and of the value that it governs.
  const strand = 1 + Object.keys(site.config.conditional_params).indexOf(expression);
  return {
    requires: template.names,
    holds(row, cell) {
      try {
        return template.render(view(row), { random: () => cell.random(strand) }) === 'True';
      } catch (error) {
        if (!(error instanceof RenderError)) throw error;
        throw new CellError('template_error', `a condition of conditional_params failed: ${error.message}`);
      }
    },
  };
}
