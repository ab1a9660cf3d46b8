// An ES module that declares CommonJS's names for itself, and keeps its WebAssembly in a folder below.
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const __filename = fileURLToPath(import.meta.url);
const __dirname = dirname(__filename);
const require = createRequire(import.meta.url);

// (func (export "apply") (param i32 i32) (result i32) local.get 0 local.get 1 i32.add)
const bytes = require('node:fs').readFileSync(join(__dirname, 'wasm', 'math.wasm'));
const { apply } = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;

export const adder = { type: 'int', required_columns: ['n'], cell: ({ n }) => apply(Number(n), 10) };
