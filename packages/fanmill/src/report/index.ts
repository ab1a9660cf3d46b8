import { hash } from 'node:crypto';
import { Readable } from 'node:stream';
import type { RunHandle } from '../backend.ts';
import { writeWhole } from '../exporting/export.ts';
import { columnCostSection } from './column-cost.ts';
import { distributionsSection } from './distributions.ts';
import { attemptsSection, usageSection } from './effort.ts';
import { stageFacts } from './facts.ts';
import { flowSection } from './flow.ts';
import { graphSection } from './graph.ts';
import { type Content, html, Markup } from './html.ts';
import { failuresSection, unresolvedSection } from './losses.ts';
import { header, ledgerSection, warningsSection } from './overview.ts';
import { reuseSection } from './reuse.ts';
import { samplesSection } from './samples.ts';
import { scoreSection } from './score.ts';
import { SCRIPT } from './script.ts';
import { STYLE } from './style.ts';

interface Section {
  id: string;
  title: string;
  /** Null leaves the section out. */
  body: Content;
}

/** A run of any status as one HTML page, which is also written to `file` if that is given. */
export async function report(handle: RunHandle, file?: string): Promise<string> {
  const result = await handle.result();
  const stages = await stageFacts(handle, result);
  const name = stages.find(({ metadata }) => metadata)?.metadata?.dataset_name ?? result.run_id;
  const { source } = page(`${name}: ${result.status}`, header(name, result), [
    { id: 'ledger', title: 'Ledger', body: ledgerSection(result, stages) },
    { id: 'flow', title: 'Flow', body: flowSection(result) },
    { id: 'warnings', title: 'Warnings', body: warningsSection(result) },
    { id: 'score', title: 'Score', body: scoreSection(await handle.savedScore()) },
    { id: 'columns', title: 'Columns', body: graphSection(stages) },
    { id: 'failures', title: 'Failures', body: await failuresSection(handle, result) },
    { id: 'attempts', title: 'Attempts', body: attemptsSection(stages) },
    { id: 'unresolved', title: 'Unresolved', body: await unresolvedSection(handle, result) },
    { id: 'cost', title: 'Tokens and cost', body: usageSection(result, stages) },
    { id: 'column-cost', title: 'Cost by column', body: columnCostSection(stages) },
    { id: 'reuse', title: 'Reuse', body: reuseSection(result) },
    { id: 'distributions', title: 'Distributions', body: distributionsSection(stages) },
    { id: 'samples', title: 'Sample rows', body: samplesSection(stages) },
  ]);
  if (file !== undefined) await writeWhole(handle, file, Readable.from([source]));
  return source;
}

/** The page may run its own script and style, and load nothing. */
function contentPolicy(): string {
  const only = (text: string): string => `'sha256-${hash('sha256', text, 'base64')}'`;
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
