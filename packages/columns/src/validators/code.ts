import { type FieldType, getOwn, once, type Row, setOwn, type Value } from '#base';
import type { CellError, CodeLang } from '#schema';
import type { ColumnScope } from '../scope/scope.ts';
import { loadPythonCheck, PYTHON_VERDICT } from './python.ts';
import { isSqlDialect, loadSqlCheck, SQL_VERDICT } from './sql.ts';
import { refusal, type Validator } from './verdicts.ts';

type Check = (code: string) => Row;

const FIELD = 'validator_params.code_lang';

/** Lints or parses each target. Nothing is executed. */
export async function codeValidator(
  language: CodeLang,
  targets: string[],
  scope: ColumnScope,
): Promise<Validator | null> {
  checkTargets(language, targets, scope);
  const checker = await checkerFor(language, scope);
  if (!checker) return null;
  const distinct = [...new Set(targets)];
  const fields = distinct.map((name) => ({ name, type: checker.type }));
  const load = once(checker.load);
  return {
    type: distinct.length === 1 ? checker.type : { kind: 'struct', fields },
    async judge(records) {
      const check = await load();
      return records.map((record) => judgeRecord(record, distinct, check));
    },
  };
}

async function checkerFor(
  language: CodeLang,
  scope: ColumnScope,
): Promise<{ type: FieldType; load: () => Promise<Check> } | null> {
  if (language === 'python') return { type: PYTHON_VERDICT, load: loadPythonCheck };
  if (!isSqlDialect(language)) {
    scope.problem(
      FIELD,
      `only python and the sql dialects can be checked. For ${language}, use a local_callable validator.`,
    );
    return null;
  }
  try {
    // The parser is an optional dependency, so its absence has to show before any model is called.
    const check = await loadSqlCheck(language);
    return { type: SQL_VERDICT, load: async () => check };
  } catch {
    scope.problem(
      FIELD,
      'checking SQL needs a package that could not be loaded. Run: npm install @polyglot-sql/sdk@0.12.1',
    );
    return null;
  }
}

function checkTargets(language: CodeLang, targets: string[], scope: ColumnScope): void {
  targets.forEach((target, index) => {
    const source = scope.parent.config.columns.find(({ name }) => name === target);
    if (source?.column_type !== 'llm-code') {
      scope.warn('code_column_not_code', `"${target}" is not an llm-code column; its text is checked as ${language}`);
    } else if (source.code_lang !== language) {
      scope.problem(
        `target_columns[${index}]`,
        `"${target}" holds ${source.code_lang}, but is checked as ${language}. Give both one code_lang.`,
      );
    }
  });
}

function judgeRecord(record: Row, targets: string[], check: Check): Value | CellError {
  const verdicts: Row = {};
  for (const target of targets) {
    const code = getOwn(record, target);
    if (typeof code !== 'string') return refusal(`found no text in "${target}"`);
    try {
      setOwn<Value>(verdicts, target, check(code));
    } catch (error) {
      return refusal(`could not read the code in "${target}"`, error);
    }
  }
  return targets.length === 1 ? (Object.values(verdicts)[0] as Row) : verdicts;
}
