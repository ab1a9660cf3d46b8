export interface GraphNode {
  readonly name: string;
  readonly outputs: readonly string[];
  readonly requires: readonly string[];
  readonly waitsFor: readonly string[];
}

/** For each filler, the indexes of the fillers that fill the columns it names. A column that no filler fills is an input. */
export function producersOf<T extends GraphNode>(
  fillers: readonly T[],
  named: (filler: T) => readonly string[],
): number[][] {
  const producer = new Map(
    fillers.flatMap((filler, index) => filler.outputs.map((output) => [output, index] as const)),
  );
  return fillers.map((filler) => [...new Set(named(filler).flatMap((column) => producer.get(column) ?? []))]);
}

export function inputsOf(filler: GraphNode): string[] {
  return [...new Set([...filler.requires, ...filler.waitsFor])];
}

/** Puts each filler after those that it waits for, or names a cycle, with its first filler again at the end. */
export function orderFillers<T extends GraphNode>(fillers: readonly T[]): { ordered: T[] } | { cycle: string[] } {
  const producers = producersOf(fillers, inputsOf);
  const placed = new Set<number>();
  const path: number[] = [];
  const findCycle = (index: number): number[] | undefined => {
    if (placed.has(index)) return undefined;
    if (path.includes(index)) return [...path.slice(path.indexOf(index)), index];
    path.push(index);
    for (const producer of producers[index] as number[]) {
      const cycle = findCycle(producer);
      if (cycle) return cycle;
    }
    placed.add(path.pop() as number);
    return undefined;
  };
  for (const index of fillers.keys()) {
    const cycle = findCycle(index);
    if (cycle) return { cycle: cycle.map((member) => (fillers[member] as T).name) };
  }
  return { ordered: [...placed].map((index) => fillers[index] as T) };
}
