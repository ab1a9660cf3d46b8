// Jinja with Python's semantics, in a bounded sandbox. `Template.names` says how a template's columns are found,
// including those named `row` or like a global such as `range`.
export { castText } from './runtime/cast.ts';
export type { RenderOptions } from './compile/scope.ts';
export { RenderError, TemplateSyntaxError } from './errors.ts';
export { absentRecord, pythonText } from './runtime/cells.ts';
export { roundHalfEven } from './runtime/numbers.ts';
export { type CompileOptions, compileTemplate, type Template } from './compile/template.ts';
