/** Which boxes and arrows a stage's column graph has, and what each box says. */
import { counted, sum } from '#base';
import type { ColumnOutline, StageOutline } from '#run';
import { grouped } from '../text.ts';
import type { StageFacts } from './facts.ts';

/** Laying out more takes long, and nobody could read it. */
const MOST_COLUMNS = 80;

export interface GraphNode {
  name: string;
  detail: string;
  isSeed: boolean;
  losses: { state: 'failed' | 'rejected'; count: number }[];
  /** All that is known of it, as a sentence. */
  description: string;
  /** The places in the list of the nodes that point at it. */
  parents: number[];
}

/** The seed is one node. Of too many columns, those that lost rows are kept first. */
export function graphNodes(stage: StageFacts, outline: StageOutline): { nodes: GraphNode[]; leftOut: number } {
  const all = outline.columns.filter(({ column_type }) => column_type !== 'seed-dataset');
  const hasLosses = (column: ColumnOutline): number => Math.sign(lossesOf(stage, column).length);
  const kept = new Set(all.toSorted((a, b) => hasLosses(b) - hasLosses(a)).slice(0, MOST_COLUMNS));
  const columns = all.filter((column) => kept.has(column));

  const seeds = outline.seed_columns.length > 0 ? [outline.seed_columns] : [];
  const outputs = [...seeds, ...columns.map((column) => column.outputs)];
  const placeOf = new Map(outputs.flatMap((names, place) => names.map((name) => [name, place] as const)));
  const nodes = [...seeds.map(seedNode), ...columns.map((column) => columnNode(stage, column, placeOf))];
  return { nodes: withoutImpliedArrows(nodes), leftOut: all.length - columns.length };
}

function seedNode(names: string[]): GraphNode {
  const description = `The seed gives ${names.join(', ')}.`;
  return { name: 'Seed', detail: counted(names.length, 'column'), isSeed: true, losses: [], description, parents: [] };
}

function columnNode(stage: StageFacts, column: ColumnOutline, placeOf: Map<string, number>): GraphNode {
  const { name, column_type, inputs, drop } = column;
  const detail = drop ? `${column_type}, dropped` : column_type;
  const losses = lossesOf(stage, column);
  const description = [
    `${name} (${detail})${inputs.length > 0 ? ` reads ${inputs.join(', ')}` : ''}.`,
    ...losses.map(({ state, count }) => `${grouped(count)} ${state}.`),
  ].join(' ');
  const parents = [...new Set(inputs.flatMap((input) => placeOf.get(input) ?? []))];
  return { name, detail, isSeed: false, losses, description, parents };
}

function lossesOf({ losses, metadata, counts }: StageFacts, { outputs }: ColumnOutline): GraphNode['losses'] {
  const isOwn = (name: string | null | undefined): boolean => name != null && outputs.includes(name);
  const failed = sum(losses, ({ column, count }) => (isOwn(column) ? count : 0));
  const predicate = (metadata?.record_retry ?? metadata?.record_selection)?.predicate_column;
  const found = [
    { state: 'failed', count: failed },
    { state: 'rejected', count: isOwn(predicate) ? counts.rejected : 0 },
  ] as const;
  return found.filter(({ count }) => count > 0);
}

/** An arrow from A to C adds nothing when A leads to B and B to C. */
function withoutImpliedArrows(nodes: GraphNode[]): GraphNode[] {
  const known = new Map<number, Set<number>>();
  const ancestorsOf = (place: number): Set<number> => {
    const ancestors =
      known.get(place) ?? new Set(nodes[place]?.parents.flatMap((parent) => [parent, ...ancestorsOf(parent)]));
    known.set(place, ancestors);
    return ancestors;
  };
  return nodes.map((node) => ({
    ...node,
    parents: node.parents.filter((parent) => !node.parents.some((other) => ancestorsOf(other).has(parent))),
  }));
}
