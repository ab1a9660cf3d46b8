// A CommonJS module, whose WebAssembly lies beside it and has the same name as the adder's.
const { readFileSync } = require('node:fs');
const path = require('node:path');

// (func (export "apply") (param i32 i32) (result i32) local.get 0 local.get 1 i32.mul)
const bytes = readFileSync(path.join(path.dirname(__filename), 'math.wasm'));
const { apply } = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;

module.exports = { type: 'int', cell: ({ n }) => apply(Number(n), 10) };
