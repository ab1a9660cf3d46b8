import { execFile } from 'node:child_process';
import { existsSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { root } from '../scripts/bundle.mjs';
import { folderWith } from './support/cli.ts';
import { PAGES, readPage } from './support/manual.ts';
import { projectWith } from './support/project.ts';

/** Their examples need a server, and run in http-cli.test.ts and cloud/api.test.ts. */
const SERVED = ['docs/http.md', 'docs/how-to/move-to-aws.md'];

function run(program, args, options) {
  return new Promise((resolve) => {
    execFile(program, args, options, (error, stdout, stderr) => resolve(error ? [stdout, stderr].join('') : 'ok'));
  });
}

const blocksIn = (language, { blocks }) => blocks.filter((block) => block.language === language && !block.isInert);

describe('the manual', () => {
  test.each(PAGES.filter((page) => !SERVED.includes(page.path) && blocksIn('sh', page).length > 0))(
    'has commands that work, in order, on the files that the page shows: $path',
    async (page) => {
      const files = page.blocks.filter(({ file }) => file).map(({ file, code }) => [file, code]);
      const script = blocksIn('sh', page).map(({ code }) => code);
      const project = await projectWith(Object.fromEntries(files));
      expect(await run('sh', ['-ec', script.join('\n')], project)).toBe('ok');
    },
  );

  test('shows no JavaScript that its commands leave out', () => {
    const unnamed = PAGES.filter((page) => blocksIn('js', page).some(({ file }) => !file));
    expect(unnamed.map(({ path }) => path)).toEqual([]);
  });

  test('has TypeScript that compiles strictly', async () => {
    const sources = PAGES.flatMap((page) =>
      blocksIn('ts', page).map(({ code }, at) => [`${page.path}.${at}.ts`, code]),
    );
    const compilerOptions = {
      rootDir: '/',
      typeRoots: [join(root, 'node_modules/@types')],
      paths: { fanmill: [join(root, 'packages/fanmill/src/index.ts')], '#*': [join(root, 'packages/*/src/index.ts')] },
    };
    const cwd = folderWith({
      ...Object.fromEntries(sources),
      'package.json': { type: 'module' },
      'tsconfig.json': {
        extends: join(root, 'tsconfig.json'),
        compilerOptions,
        include: ['*.ts', 'docs', join(root, 'packages/*/src/**/*.d.ts')],
      },
    });
    for (const name of ['functions', 'node_modules']) symlinkSync(join(root, name), join(cwd, name));
    expect(sources).not.toEqual([]);
    expect(await run(process.execPath, [join(root, 'node_modules/typescript/bin/tsc'), '-p', '.'], { cwd })).toBe('ok');
  });

  test('has YAML and JSON that parse', () => {
    const blocks = PAGES.flatMap((page) => [...blocksIn('yaml', page), ...blocksIn('json', page)]);
    for (const { code } of blocks) expect(parse(code), code).toBeTypeOf('object');
  });

  test('has no broken link, and no page that the README leaves out', () => {
    const anchorsOf = (path) =>
      [...readPage(path).prose.matchAll(/^#+ (.*)/gm)].map(([, title]) =>
        title
          .toLowerCase()
          .replace(/[^\w\- ]/g, '')
          .replaceAll(' ', '-'),
      );
    const broken = PAGES.flatMap(({ path, prose }) =>
      [...prose.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)]
        .filter(([, file, anchor]) => {
          const target = file ? join(dirname(path), file) : path;
          return !existsSync(join(root, target)) || (anchor && !anchorsOf(target).includes(anchor));
        })
        .map(([link]) => `${path}: ${link}`),
    );
    expect(broken).toEqual([]);
    const [readme, ...pages] = PAGES;
    expect(pages.map(({ path }) => path).filter((path) => !readme.prose.includes(`](${path})`))).toEqual([]);
  });
});
