import { asText, clopperPearson, type Value } from '#base';
import type { ClassScore, ColumnScore, LostRow } from '#schema';
import type { Prediction } from './prediction.ts';

const BOOLEAN_WORDS = new Map([
  ...['yes', 'y', '1'].map((word) => [word, 'true'] as const),
  ...['no', 'n', '0'].map((word) => [word, 'false'] as const),
]);

interface ClassCounts {
  /** As it was first spelt. */
  name: string;
  /** The column lists it or, if it lists none, the run gave it. */
  isKnown: boolean;
  right: number;
  support: number;
  predicted: number;
  lost: number;
  /** Its rows, by what the run said. Null is an empty cell. */
  said: Map<ClassCounts | null, number>;
}

/** Counts one column's rows against their labels. */
export class ScoreSheet {
  readonly #prediction: Prediction;
  readonly #classes = new Map<string, ClassCounts>();
  readonly #disagreements: { id: string; truth: ClassCounts; predicted: ClassCounts | null }[] = [];
  readonly #lost: (Omit<LostRow, 'truth'> & { truth: ClassCounts })[] = [];
  #right = 0;

  constructor(prediction: Prediction) {
    this.#prediction = prediction;
    for (const value of prediction.classes ?? []) this.#classOf(textOf(value)).isKnown = true;
  }

  get rows(): number {
    return this.#right + this.#disagreements.length + this.#lost.length;
  }

  add(id: string, label: string, value: Value): void {
    const text = textOf(value);
    const predicted = text === '' ? null : this.#classOf(text);
    const truth = this.#classOf(label);
    truth.support++;
    truth.said.set(predicted, (truth.said.get(predicted) ?? 0) + 1);
    if (predicted) {
      predicted.predicted++;
      if (!predicted.isKnown) Object.assign(predicted, { name: text, isKnown: true });
    }
    if (predicted !== truth) this.#disagreements.push({ id, truth, predicted });
    else [this.#right, truth.right] = [this.#right + 1, truth.right + 1];
  }

  addLost(label: string, row: Omit<LostRow, 'truth'>): void {
    const truth = this.#classOf(label);
    truth.support++;
    truth.lost++;
    this.#lost.push({ ...row, truth });
  }

  score(): Omit<ColumnScore, 'truth' | 'unlabelled'> {
    const classes = [...this.#classes.values()].filter(({ support, predicted }) => support + predicted > 0);
    if (!this.#prediction.classes) classes.sort((a, b) => a.name.localeCompare(b.name, 'en', { numeric: true }));
    const byName = <T>(some: ClassCounts[], of: (counts: ClassCounts) => T): Record<string, T> =>
      Object.fromEntries(some.map((counts) => [counts.name, of(counts)]));
    return {
      right: this.#right,
      wrong: this.#disagreements.length,
      lost: this.#lost.length,
      accuracy: this.#right / this.rows,
      interval: clopperPearson(this.#right, this.rows),
      classes: byName(classes, classScore),
      confusion: byName(
        classes.filter(({ support }) => support > 0),
        ({ said }) => Object.fromEntries([...said].map(([predicted, rows]) => [predicted?.name ?? '', rows])),
      ),
      disagreements: this.#disagreements.map(({ id, truth, predicted }) => ({
        id,
        truth: truth.name,
        predicted: predicted?.name ?? null,
      })),
      lost_rows: this.#lost.map((row) => ({ ...row, truth: row.truth.name })),
      unknown_labels: byName(
        classes.filter(({ isKnown }) => !isKnown),
        ({ support }) => support,
      ),
    };
  }

  #classOf(name: string): ClassCounts {
    const folded = foldedLabel(name);
    const key = (this.#prediction.isBoolean && BOOLEAN_WORDS.get(folded)) || folded;
    let counts = this.#classes.get(key);
    if (!counts) {
      counts = {
        name: name.trim().normalize(),
        isKnown: false,
        right: 0,
        support: 0,
        predicted: 0,
        lost: 0,
        said: new Map(),
      };
      this.#classes.set(key, counts);
    }
    return counts;
  }
}

/** What two spellings of one label have in common. `4.0` is `4`, as it is to a judge. */
export function foldedLabel(label: string): string {
  return label
    .trim()
    .normalize('NFKC')
    .toLowerCase()
    .replace(/^(-?\d+)\.0+$/, '$1');
}

function textOf(value: Value): string {
  return asText(value ?? '').trim();
}

function classScore({ right, support, predicted, lost }: ClassCounts): ClassScore {
  const share = (part: number, whole: number): number | null => (whole === 0 ? null : part / whole);
  return {
    precision: share(right, predicted),
    recall: share(right, support),
    f1: share(2 * right, support + predicted),
    support,
    predicted,
    lost,
  };
}
