/**
 * V8's settings in the processes that are Fanmill's own. Bytecode, Node's included, is valid only for the flags that
 * it was made under, so each is set as late as it can be.
 */

function setFlag(flag: string): void {
  process.getBuiltinModule('node:v8').setFlagsFromString(flag);
}

/** On a large machine V8 lets the heap grow to four times what is in use. */
export function collectGarbageSooner(): void {
  setFlag('--heap-growing-percent=100');
}

/**
 * V8 would optimise undici's parser after a few replies. That takes 150 ms, which an exit has to wait for. The parser is
 * compiled between these two events, and other WebAssembly keeps V8's own budget.
 */
export function optimiseParserLater(): void {
  const { subscribe } = process.getBuiltinModule('node:diagnostics_channel');
  subscribe('undici:client:beforeConnect', () => setFlag('--wasm-tiering-budget=100000000'));
  subscribe('undici:client:connected', () => setFlag('--wasm-tiering-budget=1800000'));
}
