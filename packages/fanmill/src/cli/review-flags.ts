import { type Command, InvalidArgumentError } from 'commander';
import type { ReviewInput } from '#schema';

export interface ReviewFlags {
  targets?: string[];
  stageOutput?: string[];
  rerunFrom?: string;
}

function another(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

function stageAndFile(value: string, earlier?: string[]): string[] {
  if (/^[^=]+=./.test(value)) return another(value, earlier);
  throw new InvalidArgumentError('It must be STAGE=FILE.');
}

export function withReviewFlags(command: Command): Command {
  return command
    .option('--targets <stage>', 'end a workflow after this stage, to review its rows', another)
    .option('--stage-output <stage=file>', "rows for the next stage, in place of this one's output", stageAndFile);
}

export function withRerunFlag(command: Command): Command {
  return command.option('--rerun-from <stage>', 'on a resume, run this stage and those after it again');
}

export function reviewOptions({ targets, stageOutput, rerunFrom }: ReviewFlags): ReviewInput {
  const pairs = stageOutput?.map((pair) => [pair.slice(0, pair.indexOf('=')), pair.slice(pair.indexOf('=') + 1)]);
  return { targets, stage_output_overrides: pairs && Object.fromEntries(pairs), rerun_from: rerunFrom };
}
