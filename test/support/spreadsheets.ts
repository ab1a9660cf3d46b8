/** Other programs that read and write workbooks. A test that needs one is skipped where it is missing, but not in CI. */
import { execFileSync, spawnSync } from 'node:child_process';
import { basename, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';

function firstThatRuns(name: string, commands: string[], args: string[]): string | undefined {
  const found = commands.find((command) => spawnSync(command, args).status === 0);
  if (!found && process.env.CI) throw new Error(`${name} is missing; .ci/run installs it.`);
  if (!found) console.warn(`${name} is missing, so the tests that need it are skipped. .ci/run installs it.`);
  return found;
}

const python = firstThatRuns('openpyxl', ['/usr/bin/python3', 'python3'], ['-c', 'import openpyxl']);
const office = firstThatRuns('LibreOffice', ['soffice'], ['--version']);
export const hasOpenpyxl = python !== undefined;
export const hasLibreOffice = office !== undefined;

export function withOpenpyxl(script: string, ...args: string[]): string {
  return execFileSync(python!, ['-c', `import datetime, json, sys, openpyxl\n${script}`, ...args], {
    encoding: 'utf8',
  });
}

/** Each sheet's cells as Python writes their values, with `=` before a formula's. */
export function cellsOf(file: string): string[][][] {
  const cell = "('=' if cell.data_type == 'f' else '') + repr(cell.value)";
  return JSON.parse(
    withOpenpyxl(
      `print(json.dumps([[[${cell} for cell in row] for row in sheet] for sheet in openpyxl.load_workbook(sys.argv[1])]))`,
      file,
    ),
  );
}

/** Opens workbooks of one folder in LibreOffice, and saves them again. Gives the new files. */
export function savedByLibreOffice(...files: string[]): string[] {
  const folder = join(dirname(files[0]!), 'libreoffice');
  const profile = `-env:UserInstallation=${pathToFileURL(join(folder, 'profile')).href}`;
  execFileSync(office!, [profile, '--headless', '--convert-to', 'xlsx', '--outdir', folder, ...files], {
    stdio: 'pipe',
  });
  return files.map((file) => join(folder, basename(file)));
}
