/** What a cell's number format makes of its number. `padded` shows zeros in front, as `00000` does. */
export type Shown = 'number' | 'padded' | 'date' | 'time' | 'duration';

/** The formats that a workbook need not spell out, those of East Asian and Thai versions included. */
function builtIn(id: number): Shown {
  const within = (...ranges: [number, number][]): boolean => ranges.some(([low, high]) => low <= id && id <= high);
  if (id === 46 || id === 79) return 'duration';
  if (within([18, 21], [32, 33], [45, 47], [75, 76], [78, 80])) return 'time';
  return within([14, 22], [27, 36], [50, 58], [71, 81]) ? 'date' : 'number';
}

export function shownBy(id: number, code: string | undefined): Shown {
  if (code === undefined) return builtIn(id);
  const [signs = ''] = code.replace(/"[^"]*"|[\\_*].|\[(?![hms]+\])[^\]]*\]|general/gi, '').split(';');
  if (/\[[hms]+\]/i.test(signs)) return 'duration';
  if (/^00[0 -]*$/.test(signs)) return 'padded';
  if (/[0#?]/.test(signs.replace(/s[.,]0+/gi, 's'))) return 'number';
  if (/[dy]|mmm/i.test(signs)) return 'date';
  if (/[hs]/i.test(signs)) return 'time';
  return /m/i.test(signs) ? 'date' : 'number';
}
