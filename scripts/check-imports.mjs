// Fails if two folders of a package import each other, directly or through others. Type imports count too.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';

const RELATIVE_IMPORT = /(?:\bfrom |\bimport\(?\s*)'(\.[^']+)'/g;

/** Files that nothing in the package imports, such as `index.ts`, are its entry points and may import any folder. */
function importsUnder(root) {
  const files = readdirSync(root, { recursive: true }).filter((file) => /(?<!\.test)\.ts$/.test(file));
  const edges = files.flatMap((from) =>
    [...readFileSync(join(root, from), 'utf8').matchAll(RELATIVE_IMPORT)].map(([, path]) => ({
      from,
      to: relative(root, join(root, dirname(from), path)),
    })),
  );
  const imported = new Set(edges.map(({ to }) => to));
  return edges.filter(({ from }) => imported.has(from));
}

/** The two sibling folders that an import crosses between. A folder's own files count as one more sibling. */
function crossing({ from, to }) {
  const [a, b] = [from, to].map((file) => [...file.split(sep).slice(0, -1), '*']);
  const depth = a.findIndex((name, at) => name !== b[at]);
  return depth < 0 ? null : [a, b].map((path) => path.slice(0, depth + 1).join('/'));
}

function cycleIn(edges) {
  const next = new Map();
  for (const edge of edges) {
    const [from, to] = crossing(edge) ?? [];
    if (from) next.set(from, (next.get(from) ?? new Map()).set(to, edge));
  }
  const clear = new Set();
  const walk = (folder, folders, path) => {
    if (folders.includes(folder)) return path.slice(folders.indexOf(folder));
    for (const [to, edge] of clear.has(folder) ? [] : (next.get(folder) ?? [])) {
      const cycle = walk(to, [...folders, folder], [...path, edge]);
      if (cycle) return cycle;
    }
    clear.add(folder);
    return null;
  };
  return [...next.keys()].reduce((cycle, folder) => cycle ?? walk(folder, [], []), null);
}

const packages = process.argv[2] ?? 'packages';
for (const name of readdirSync(packages).filter((name) => readdirSync(join(packages, name)).includes('src'))) {
  const root = join(packages, name, 'src');
  const cycle = cycleIn(importsUnder(root));
  if (!cycle) continue;
  console.error(
    `Folders of ${root} import each other:\n${cycle.map(({ from, to }) => `  ${from} -> ${to}`).join('\n')}`,
  );
  process.exitCode = 1;
}
