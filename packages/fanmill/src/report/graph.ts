/** The column graph as SVG: across the page where it fits, and down it elsewhere. */
import { Graph, layout } from '@dagrejs/dagre';
import { counted } from '#base';
import { grouped, oneLine, widthOf } from '../text.ts';
import type { StageFacts } from './facts.ts';
import { type GraphNode, graphNodes } from './graph-nodes.ts';
import { type Content, html, type Markup } from './html.ts';
import { byStage, note, percent } from './widgets.ts';

/** In pixels. Text can't be measured here, so a box's width is reckoned from a generous width per character. */
const BOX = { padding: 12, height: 50, lossHeight: 20, nameCharacter: 8.2, detailCharacter: 6.8 };
const ARROW = 7;
const WIDEST_ACROSS = 1150;
/** Up to this width a graph shrinks to fit a phone. A wider one would be illegible, and scrolls. */
const WIDEST_SHRUNK = 480;
const LONGEST_NAME = 26;

type Direction = 'across' | 'down';
type Point = { x: number; y: number };
type Placed = Point & { width: number; height: number };
/** The lines of text in a node's box. */
type Box = { node: GraphNode; name: string; losses: { state: string; text: string }[] };

export function graphSection(stages: StageFacts[]): Content {
  const graphs = byStage(stages, graphOf);
  const lead = 'A row is lost to the first column that fails it. Arrows that a longer path implies are left out.';
  return graphs && [note(lead), graphs];
}

function graphOf(stage: StageFacts): Content {
  if (!stage.outline) return null;
  const { nodes, leftOut } = graphNodes(stage, stage.outline);
  if (nodes.length === 0) return null;
  const boxes = nodes.map((node) => ({
    node,
    name: oneLine(node.name, LONGEST_NAME),
    losses: node.losses.map(({ state, count }) => ({
      state,
      text: `${grouped(count)} ${state} · ${percent(count, stage.counts.requested)}`,
    })),
  }));
  const across = drawing(boxes, 'across');
  return html`<div class="graph" tabindex="0" role="group" aria-label="Column graph">${across.width <= WIDEST_ACROSS && across.svg}${drawing(boxes, 'down').svg}</div>
${leftOut > 0 && note(`${counted(leftOut, 'more column is', 'more columns are')} not drawn.`)}`;
}

function drawing(boxes: Box[], direction: Direction): { width: number; svg: Markup } {
  const graph = new Graph();
  const rankdir = direction === 'across' ? 'LR' : 'TB';
  graph.setGraph({ rankdir, nodesep: 16, edgesep: 12, ranksep: 44, marginx: 2, marginy: 2 });
  for (const [place, box] of boxes.entries()) graph.setNode(String(place), sizeOf(box));
  const arrows = boxes.flatMap(({ node }, to) => node.parents.map((from) => [String(from), String(to)] as const));
  for (const [from, to] of arrows) graph.setEdge(from, to, {});
  layout(graph);

  const placed = (place: number | string): Placed => graph.node(String(place)) as Placed;
  const paths = arrows.map(([from, to]) => {
    const { points } = graph.edge(from, to) as { points: Point[] };
    // The points alternate between gaps and the ranks that the arrow passes, and only the latter must be kept to.
    const passes = points.slice(1, -1).filter((_, index) => index % 2 === 1);
    return arrow(placed(from), passes, placed(to), direction);
  });
  const size = graph.graph() as Placed;
  const [width, height] = [Math.ceil(size.width), Math.ceil(size.height)];
  const label = boxes.map(({ node }) => node.description).join(' ');
  const shapes = boxes.map((box, place) => shapeOf(box, placed(place)));
  return {
    width,
    svg: html`<svg class="${direction}${width <= WIDEST_SHRUNK && ' slim'}" role="img" aria-label="${label}" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">${paths}${shapes}</svg>`,
  };
}

function sizeOf({ node, name, losses }: Box): { width: number; height: number } {
  const details = [node.detail, ...losses.map(({ text }) => text)].map((text) => text.length * BOX.detailCharacter);
  return {
    width: Math.ceil(Math.max(widthOf(name) * BOX.nameCharacter, ...details)) + 2 * BOX.padding,
    height: BOX.height + losses.length * BOX.lossHeight,
  };
}

function shapeOf({ node, name, losses }: Box, { x, y, width, height }: Placed): Markup {
  const line = (style: string, text: string, baseline: number): Markup =>
    html`<text class="${style}" x="${BOX.padding}" y="${baseline}">${text}</text>`;
  const style = node.isSeed ? 'seed' : (losses[0]?.state ?? 'sound');
  return html`<g class="node ${style}" transform="translate(${Math.round(x - width / 2)} ${Math.round(y - height / 2)})"><title>${node.description}</title>
<rect width="${width}" height="${height}" rx="7"/>${line('name', name, 21)}${line('detail', node.detail, 38)}
${losses.map(({ state, text }, index) => line(`loss ${state}`, text, 38 + (index + 1) * BOX.lossHeight))}</g>`;
}

/** Curves from the far side of one box to the near side of the next. It is worked out as if the graph ran across. */
function arrow(from: Placed, passes: Point[], to: Placed, direction: Direction): Markup {
  const turned = ({ x, y }: Point): Point => (direction === 'across' ? { x, y } : { x: y, y: x });
  const at = (x: number, y: number): string => Object.values(turned({ x, y })).map(Math.round).join(' ');
  const depth = ({ width, height }: Placed): number => (direction === 'across' ? width : height) / 2;
  let last = { x: turned(from).x + depth(from), y: turned(from).y };
  const end = { x: turned(to).x - depth(to) - ARROW, y: turned(to).y };
  let path = `M${at(last.x, last.y)}`;
  for (const next of [...passes.map(turned), end]) {
    const middle = (last.x + next.x) / 2;
    path += `C${at(middle, last.y)} ${at(middle, next.y)} ${at(next.x, next.y)}`;
    last = next;
  }
  const head = `M${at(end.x, end.y - 4)}L${at(end.x + ARROW, end.y)} ${at(end.x, end.y + 4)}z`;
  return html`<path class="edge" d="${path}"/><path class="tip" d="${head}"/>`;
}
