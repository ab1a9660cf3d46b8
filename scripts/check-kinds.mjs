// Fails if code in `packages/run` asks, outside `rounds`, which kind a round is or which policy a stage has.
import { readdirSync, readFileSync } from 'node:fs';
import { join, sep } from 'node:path';

const ROOT = 'packages/run/src';
const QUESTIONS = [
  {
    asks: /\bkind(?: [!=]==|:) '(?:rows|attempt|merge|callback|reshape)'|\bround\.kind\b|\.attempt\b/,
    allowedIn: /^rounds\//,
    instead: '`RoundKind`',
  },
  {
    // A field or a variable, and not a word in a message. Code that checks or amends the job has to name its fields.
    asks: /[.{,] ?(?:retry_until|record_selection)\b/,
    allowedIn: /^(?:rounds\/|job\/(?:amend|check|compile|gate|kept)\.ts|admit\/changes\.ts)/,
    instead: '`Policy`',
  },
];

for (const file of readdirSync(ROOT, { recursive: true }).filter((name) => /(?<!\.test)\.ts$/.test(name))) {
  const lines = readFileSync(join(ROOT, file), 'utf8').split('\n');
  for (const { asks, instead } of QUESTIONS.filter(({ allowedIn }) => !allowedIn.test(file.replaceAll(sep, '/')))) {
    const at = lines.findIndex((line) => asks.test(line));
    if (at < 0) continue;
    console.error(`${join(ROOT, file)}:${at + 1}: put this question behind ${instead}, in rounds/kind.ts.`);
    process.exitCode = 1;
  }
}
