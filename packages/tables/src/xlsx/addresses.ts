/** From 0: `A` for 0, `AA` for 26. */
export function columnLetters(index: number): string {
  return (index < 26 ? '' : columnLetters(Math.floor(index / 26) - 1)) + String.fromCharCode(65 + (index % 26));
}

/** The column of an address such as `AA7`, from 0. */
export function columnIndex(address: string): number {
  let number = 0;
  for (let at = 0; at < 3 && address.charCodeAt(at) >= 65; at++) number = number * 26 + (address.charCodeAt(at) & 31);
  return number - 1;
}
