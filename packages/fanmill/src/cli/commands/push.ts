import type { Command } from 'commander';
import { counted } from '#base';
import { backendFor, examples, type PlaceFlags, repeatable, runCommand } from '../flags.ts';
import type { Terminal } from '../terminal.ts';
import { oneLine } from '../../text.ts';

interface PushFlags extends PlaceFlags {
  public?: boolean;
  includeFailures?: boolean;
  description?: string;
  license?: string;
  tag?: string[];
  endpoint?: string;
}

export function addPush(program: Command, terminal: Terminal): void {
  runCommand(program, 'push')
    .description("upload a finished run's data set and a card to the Hugging Face Hub; the token comes from HF_TOKEN")
    .argument('<repo>', 'the data set repository, as owner/name')
    .option('--public', 'let anyone read it (default: private)')
    .option('--include-failures', 'upload failures.jsonl too, which holds the ids of the failed rows')
    .option('--description <text>', 'plain text for the top of the card')
    .option('--license <id>', "the card's licence, such as cc-by-4.0")
    .option('--tag <tag>', 'a tag for the card; may be repeated', repeatable)
    .option('--endpoint <url>', 'another Hub (default: HF_ENDPOINT, or huggingface.co)')
    .addHelpText(
      'after',
      examples('push runs/first acme/airports', 'push runs/first acme/airports --public --license cc-by-4.0'),
    )
    .action(async (run: string, repo: string, flags: PushFlags) => {
      const handle = await (await backendFor(flags, run)).open(run);
      const { push } = await import('../../push/index.ts');
      const { description, license, tag: tags, endpoint, includeFailures: include_failures } = flags;
      const onNotice = (message: string): void => terminal.log(oneLine(message));
      const options = { public: flags.public, include_failures, description, license, tags, endpoint, onNotice };
      const pushed = await push(handle, repo, options);
      await terminal.answer(pushed, () => [
        `Pushed ${counted(pushed.rows, 'row')} to ${oneLine(pushed.url)} (${pushed.public ? 'public' : 'private'})`,
      ]);
    });
}
