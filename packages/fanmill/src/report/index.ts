import { createHash } from 'node:crypto';
import type { RunHandle } from '../backend.ts';
import { writeWhole } from '../exporting/export.ts';
import { columnCostSection } from './column-cost.ts';
import { distributionsSection } from './distributions.ts';
import { attemptsSection, usageSection } from './effort.ts';
import { stageFacts } from './facts.ts';
import { flowSection } from './flow.ts';
import { graphSection } from './graph.ts';
import { html, Markup } from './html.ts';
import { failuresSection, unresolvedSection } from './losses.ts';
import { header, ledgerSection, warningsSection } from './overview.ts';
import { reuseSection } from './reuse.ts';
import { samplesSection } from './samples.ts';
import { scoreSection } from './score.ts';
import { SCRIPT } from './script.ts';
import { STYLE } from './style.ts';
import type { Section } from './widgets.ts';

/** A run of any status as one HTML page, which is also written to `file` if that is given. */
export async function report(handle: RunHandle, file?: string): Promise<string> {
  const result = await handle.result();
  const stages = await stageFacts(handle, result);
  const name = stages.find(({ metadata }) => metadata)?.metadata?.dataset_name ?? result.run_id;
  const { source } = page(`${name}: ${result.status}`, header(name, result), [
    ledgerSection(result, stages),
    flowSection(result),
    warningsSection(result),
    scoreSection(await handle.savedScore()),
    graphSection(stages),
    await failuresSection(handle, result),
    attemptsSection(stages),
    await unresolvedSection(handle, result),
    usageSection(result, stages),
    columnCostSection(stages),
    reuseSection(result),
    distributionsSection(stages),
    samplesSection(stages),
  ]);
  if (file !== undefined) await writeWhole(handle, file, once(source));
  return source;
}

async function* once(text: string): AsyncGenerator<string> {
  yield text;
}

/** The page may run its own script and style, and load nothing. */
function contentPolicy(): string {
  const only = (text: string): string => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
  return [
    "default-src 'none'",
    `script-src ${only(SCRIPT)}`,
    `style-src ${only(STYLE)}`,
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ].join('; ');
}

function page(title: string, top: Markup, sections: Section[]): Markup {
  const present = sections.filter(({ body }) => body !== null);
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${contentPolicy()}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title} · Fanmill</title>
<style>${new Markup(STYLE)}</style>
</head>
<body>
${top}
<nav aria-label="Sections">${present.map((section) => html`<a href="#${section.id}">${section.title}</a>`)}</nav>
<main>
${present.map((section) => html`<section id="${section.id}"><h2>${section.title}</h2>${section.body}</section>\n`)}</main>
<footer>Written by Fanmill. This page holds ids and cells of the run: share it as you would the data set.</footer>
<script>${new Markup(SCRIPT)}</script>
</body>
</html>
`;
}
