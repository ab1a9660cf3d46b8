import { safe } from '../text.ts';

/** Text that is already HTML. Anything else that reaches a page is escaped. */
export class Markup {
  readonly source: string;

  constructor(source: string) {
    this.source = source;
  }
}

/** `false` and null write nothing. */
export type Content = Markup | string | number | false | null | readonly Content[];

/** Hono has such a tag, but it lets through the control characters and reordering marks that `safe` spells out. */
export function html(literals: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(literals.reduce((source, literal, index) => source + sourceOf(values[index - 1]) + literal));
}

function sourceOf(content: Content | undefined): string {
  if (content instanceof Markup) return content.source;
  if (typeof content === 'number') return String(content);
  if (typeof content === 'string') return safe(content).replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
  return content ? content.map(sourceOf).join('') : '';
}

/** JSON for the page's script to read. With no `<` in it, nothing can end the element early. */
export function dataBlock(data: unknown): Markup {
  return html`<script type="application/json">${new Markup(JSON.stringify(data).replaceAll('<', '\\u003c'))}</script>`;
}
