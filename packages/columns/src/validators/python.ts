import type { Diagnostic, Workspace } from '@astral-sh/ruff-wasm-nodejs';
import { BOOL, type FieldType, FLOAT, float, INT, listOf, type Row, STRING, structOf, sum } from '#base';

export const PYTHON_VERDICT: FieldType = structOf({
  is_valid: BOOL,
  python_linter_score: FLOAT,
  python_linter_severity: STRING,
  python_linter_messages: listOf(structOf({ type: STRING, symbol: STRING, line: INT, column: INT, message: STRING })),
});

const RULES = ['E', 'F6', 'F7', 'F8', 'SIM', 'PLC', 'PLE', 'PLR', 'PLW'];
/** Worst first. */
const SEVERITIES = ['fatal', 'error', 'warning', 'convention', 'refactor'] as const;
type Severity = (typeof SEVERITIES)[number];
const SEVERITY_OF_PREFIX: Partial<Record<string, Severity>> = {
  F: 'error',
  PLE: 'error',
  PLC: 'convention',
  E: 'refactor',
  SIM: 'refactor',
  PLR: 'refactor',
};
const SYNTAX_ERROR = 'invalid-syntax';
/** Each statement is a node of this form in the syntax tree that Ruff prints. */
const STATEMENT = /^ *Stmt\w+ \{$/gm;

let shared: Workspace | undefined;

export async function loadPythonCheck(): Promise<(code: string) => Row> {
  const { default: ruff } = await import('@astral-sh/ruff-wasm-nodejs');
  const workspace = (shared ??= new ruff.Workspace(
    { 'target-version': 'py313', lint: { select: RULES } },
    ruff.PositionEncoding.Utf32,
  ));
  return (code) => lint(workspace, code);
}

function lint(workspace: Workspace, code: string): Row {
  const messages = (workspace.check(code) as Diagnostic[])
    .map(({ code: rule, message, start_location }) => ({
      type: severityOf(rule ?? SYNTAX_ERROR),
      symbol: rule ?? SYNTAX_ERROR,
      line: start_location.row,
      column: start_location.column,
      message,
    }))
    .sort((a, b) => SEVERITIES.indexOf(a.type) - SEVERITIES.indexOf(b.type) || a.line - b.line);
  const worst = messages[0]?.type ?? 'none';
  const penalty = sum(messages, ({ type }) => (type === 'error' ? 5 : 1));
  return {
    is_valid: worst !== 'fatal' && worst !== 'error',
    python_linter_score: float(worst === 'fatal' ? 0 : scoreOf(penalty, workspace, code)),
    python_linter_severity: worst,
    python_linter_messages: messages,
  };
}

function severityOf(rule: string): Severity {
  return rule === SYNTAX_ERROR ? 'fatal' : (SEVERITY_OF_PREFIX[rule.replace(/\d+$/, '')] ?? 'warning');
}

function scoreOf(penalty: number, workspace: Workspace, code: string): number {
  if (penalty === 0) return 10;
  const statements = workspace.parse(code).match(STATEMENT)?.length ?? 1;
  return Math.max(0, 10 - (penalty / statements) * 10);
}
