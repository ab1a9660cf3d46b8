import { counted, getOwn, sum } from '#base';
import { grouped, oneLine } from '../text.ts';
import type { ColumnStatistics, Distribution, Histogram, JudgeProfile } from '../metadata.ts';
import type { StageFacts } from './facts.ts';
import { type Content, html, type Markup } from './html.ts';
import { bar, byStage, Figure, note, percent, table } from './widgets.ts';

type Estimated = Pick<ColumnStatistics, 'estimated'>;

const MOST_BARS = 10;
const SUMMARY_FIGURES = ['min', 'median', 'mean', 'max', 'stddev'] as const;

export function distributionsSection(stages: StageFacts[]): Content {
  const body = byStage(stages, distributionsOf);
  return body && [note('Lost rows and empty cells are not counted here.'), body];
}

function distributionsOf({ metadata }: StageFacts): Content {
  const columns = metadata?.column_statistics.filter(({ num_records }) => num_records > 0) ?? [];
  if (!metadata || columns.length === 0) return null;
  // Each profiler has an entry for each judge, and they differ only in their summaries.
  const judges = new Map(metadata.column_profiles.map((profile) => [profile.column_name, profile]));
  const charts = [
    ...columns.flatMap(columnChart),
    ...metadata.value_distributions.map((one) => distributionChart(one.name, one, one)),
    ...[...judges.values()].flatMap(scoreCharts),
  ];
  return [
    charts.length > 0 && html`<div class="charts">${charts}</div>`,
    statisticsTable(columns),
    columns.some(({ estimated }) => estimated.length > 0) && note('≈ marks an estimate.'),
  ];
}

function about({ estimated }: Estimated, figure: string): string {
  return estimated.includes(figure) ? '≈ ' : '';
}

function statisticsTable(columns: ColumnStatistics[]): Markup {
  const hasTokens = columns.some(({ output_tokens_mean }) => output_tokens_mean != null);
  const rows = columns.map((column) => {
    const { num_null, num_records, output_tokens_mean: tokens } = column;
    return [
      html`<b>${column.column_name}</b>`,
      column.sampler_type ? `${column.sampler_type} sampler` : column.column_type,
      column.simple_dtype,
      new Figure(about(column, 'num_unique') + grouped(column.num_unique)),
      new Figure(num_null === 0 ? '0' : `${grouped(num_null)} (${percent(num_null, num_records)})`),
      ...(hasTokens ? [new Figure(tokens == null ? '' : about(column, 'output_tokens') + grouped(tokens))] : []),
    ];
  });
  const heads = ['Column', 'Made by', 'Type', 'Distinct', 'Null', ...(hasTokens ? ['Mean tokens'] : [])];
  return table('Column statistics', heads, rows);
}

function chart(title: string, body: Content): Markup {
  return html`<figure><figcaption>${title}</figcaption>${body}</figure>`;
}

function columnChart(column: ColumnStatistics): Markup[] {
  const { column_name, distribution, num_valid_records: valid } = column;
  if (valid != null) {
    const counts = [valid, column.num_records - column.num_null - valid];
    return [chart(column_name, bars({ categories: ['valid', 'not valid'], counts }))];
  }
  return distribution ? [distributionChart(column_name, distribution, column)] : [];
}

function distributionChart(title: string, distribution: Distribution, column: Estimated): Markup {
  if (distribution.histogram) return chart(title, bars(distribution.histogram));
  const figures = SUMMARY_FIGURES.map((name) => {
    const value = distribution[name]?.toLocaleString('en-US');
    return value !== undefined && html`<div><dt>${name}</dt><dd>${about(column, name)}${value}</dd></div>`;
  });
  return chart(title, [range(distribution), html`<dl class="figures">${figures}</dl>`]);
}

/** A line from the least to the greatest, with a band of one deviation around the mean and a dot at the median. */
function range({ min, max, mean, median, stddev }: Distribution): Content {
  if (min == null || max == null || mean == null || median == null || stddev == null || min === max) return null;
  const at = (value: number): number => Math.round(100 * Math.min(1, Math.max(0, (value - min) / (max - min))));
  const [low, high] = [at(mean - stddev), at(mean + stddev)];
  return html`<svg class="range" role="img"><title>The band is the mean ± one deviation, and the dot is the median.</title>
<line x2="100%" y1="50%" y2="50%"/><rect x="${low}%" width="${high - low}%" y="20%" height="60%" rx="3"/><circle cx="${at(median)}%" cy="50%" r="4"/></svg>`;
}

function scoreCharts({ column_name, score_distributions, summaries }: JudgeProfile): Markup[] {
  return Object.entries(score_distributions.histograms).flatMap(([score, histogram]) => {
    if (!histogram?.counts.length) return [];
    const summary = getOwn(summaries, score)?.summary ?? '--';
    return [chart(`${column_name}: ${score}`, [bars(histogram), summary !== '--' && note(summary)])];
  });
}

/** The most common categories, which come first. A whole scale of numbers is put in its own order. */
function bars({ categories, counts }: Histogram): Markup {
  const all = categories.map((category, index) => ({ label: String(category), count: counts[index] ?? 0 }));
  const shown = all.length > MOST_BARS + 1 ? all.slice(0, MOST_BARS) : all;
  const isScale = shown === all && all.every(({ label }) => /^-?\d+(?:\.\d+)?$/.test(label));
  if (isScale) shown.sort((a, b) => Number(a.label) - Number(b.label));
  const total = sum(counts, Number);
  const rest = total - sum(shown, ({ count }) => count);
  const longest = Math.max(...counts);
  const lines = shown.map(
    ({ label, count }) =>
      html`<dt>${oneLine(label, 60)}</dt><dd>${bar([['amount', count]], longest)}</dd><dd class="n">${grouped(count)}</dd><dd class="n note">${percent(count, total)}</dd>`,
  );
  const others = `${counted(all.length - shown.length, 'other value')}: ${grouped(rest)} (${percent(rest, total)})`;
  return html`<dl class="bars">${lines}</dl>${shown !== all && note(others)}`;
}
