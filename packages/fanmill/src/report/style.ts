/** A class named after a state sets `--tone`, which whatever shows that state is painted with. */
export const STYLE = `
:root {
  color-scheme: light dark;
  --paper: #fcfcfa; --panel: #f3f3ef; --line: #deded7; --ink: #1d2125; --quiet: #5b626a;
  --green: #23744f; --red: #b3302a; --amber: #8a5a00; --blue: #2c62a6; --violet: #6f4fa8; --grey: #686f77;
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "Liberation Mono", monospace;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    --paper: #15181b; --panel: #1e2226; --line: #33393f; --ink: #e6e8ea; --quiet: #a0a7af;
    --green: #62c294; --red: #f28b82; --amber: #e2b155; --blue: #82b1f0; --violet: #b9a0ea; --grey: #98a0a8;
  }
}
.produced, .is-succeeded { --tone: var(--green) }
.failed, .is-failed { --tone: var(--red) }
.rejected, .is-partial, .is-stopped, .warnings { --tone: var(--amber) }
.rejected { --swatch: #dfa32b }
.filtered { --tone: var(--violet) }
.amount, .pending, .is-running { --tone: var(--blue) }
.cancelled, :root { --tone: var(--grey) }

* { box-sizing: border-box }
[hidden] { display: none !important }
body {
  max-width: 66rem; margin: 0 auto; padding: 2.5rem 2rem; background: var(--paper); color: var(--ink);
  font: 15px/1.5 system-ui, -apple-system, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif;
  overflow-wrap: anywhere;
}
h1, h2, h3, p, dl, dd, ul, figure { margin: 0 }
h1 { margin: .5rem 0 .75rem; font-size: clamp(1.5rem, 5vw, 2.2rem); line-height: 1.2; letter-spacing: -.02em }
h2 { font-size: 1.2rem; letter-spacing: -.01em }
h3 { font-size: 1rem }
h1, h2, h3, b, strong, figcaption { font-weight: 600 }
code, .literal { font: .87em var(--mono) }
code { padding: .1em .35em; border-radius: 4px; background: color-mix(in srgb, var(--ink) 7%, transparent) }
:focus-visible { outline: 2px solid var(--blue); outline-offset: 2px }
.note, footer { color: var(--quiet); font-size: .87rem; font-weight: 400 }
.n { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }

.run { display: flex; flex-wrap: wrap; gap: .5rem; align-items: center; font-weight: 600 }
.badge {
  padding: .1rem .6rem; border-radius: 1rem; font-size: .8rem; font-weight: 600; white-space: nowrap;
  color: var(--tone); background: color-mix(in srgb, var(--tone) 9%, var(--paper)); border: 1px solid currentColor;
}
.facts { display: flex; flex-wrap: wrap; gap: .1rem 1.5rem; margin-bottom: 1rem; font-size: .9rem }
.facts div { display: flex; gap: .4rem }
.facts dt { flex: none; color: var(--quiet) }
.callout, .warnings li {
  margin-top: .5rem; padding: .6rem .9rem; border-left: 3px solid var(--tone); border-radius: 0 6px 6px 0;
  background: color-mix(in srgb, var(--tone) 8%, var(--paper));
}
.warnings { padding: 0; list-style: none }
nav {
  display: flex; flex-wrap: wrap; gap: 0 1.25rem; margin-top: 1.25rem; padding: .35rem 0;
  border-block: 1px solid var(--line); background: var(--paper); font-size: .9rem;
}
nav a { padding: .2rem 0; color: var(--quiet); text-decoration: none }
nav a:hover { color: var(--ink); text-decoration: underline }
section { margin-top: 2.5rem; scroll-margin-top: 3.5rem }
section > * + * { margin-top: .9rem }
section > h2 + .note, section > h3 + .note { margin-top: .1rem }
section > :not(h2) + h3 { margin-top: 1.6rem }
footer { margin-top: 3rem; padding-top: 1rem; border-top: 1px solid var(--line) }

.bar { display: block; width: 100%; height: .55rem; border-radius: 3px; background: var(--panel) }
.bar rect { fill: var(--swatch, var(--tone)) }
.flow { min-width: 12rem; padding-top: .3rem }
.flow .bar { height: .9rem; background: none }
:is(.ledger, .shares) .bar { height: 1rem; border-radius: 5px }
:is(.ledger, .shares) dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(9rem, 1fr)); gap: .9rem 1rem; margin-top: 1rem }
:is(.ledger, .shares) dt { font-size: .9rem; text-transform: capitalize }
:is(.ledger, .shares) dt::before {
  content: ""; display: inline-block; width: .6rem; height: .6rem; margin-right: .4rem; border-radius: 2px;
  background: var(--swatch, var(--tone));
}
:is(.ledger, .shares) b { font-size: 1.5rem; line-height: 1.25; letter-spacing: -.02em }
:is(.ledger, .shares) span { margin-left: .2rem }
:is(.ledger, .shares) span, :is(.ledger, .shares) .none { color: var(--quiet) }
:is(.ledger, .shares) .none b { font-weight: 400 }
:is(.ledger, .shares) .none dt::before { opacity: .35 }
.shares .whole dt::before { display: none }
.shares .whole { grid-column: span 2 }

.graph { padding: 1.25rem; border-radius: 10px; background: var(--panel); overflow-x: auto }
.graph svg { display: block; margin: auto }
.graph .across, .graph .slim { max-width: 100%; height: auto }
.graph .across + .down { display: none }
.edge { fill: none; stroke: var(--grey); stroke-width: 1.25 }
.tip { fill: var(--grey) }
.node rect { fill: var(--paper); stroke: color-mix(in srgb, var(--ink) 30%, var(--paper)) }
.node.seed rect { fill: var(--panel); stroke: var(--grey); stroke-dasharray: 4 3 }
.node.failed rect, .node.rejected rect {
  fill: color-mix(in srgb, var(--tone) 8%, var(--paper)); stroke: var(--tone); stroke-width: 1.5;
}
.node text { font-size: 12px; fill: var(--quiet) }
.node .name { font: 600 13.5px var(--mono); fill: var(--ink) }
.node .loss { font-weight: 600; fill: var(--tone) }

table { width: 100%; border-collapse: collapse; font-size: .9rem }
th, td { padding: .4rem 1.25rem .4rem 0; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top }
th:last-child, td:last-child { padding-right: 0 }
th { color: var(--quiet); font-size: .8rem; font-weight: 600; white-space: nowrap }
td { min-width: 6rem }
table .n + :not(.n) { padding-left: 1.25rem }
td code, td[data-label="Kind"] { white-space: nowrap }
td[data-label="Id"] { font-family: var(--mono); font-weight: 600 }
.meter { display: grid; grid-template-columns: minmax(8rem, 1fr) 3.5rem; gap: .6rem; align-items: center }
td:has(> .meter) { width: 30% }
.grid { overflow-x: auto }
.grid table { width: auto }
.grid caption { padding-bottom: .2rem; text-align: left; white-space: nowrap }
.grid :is(th, td) { min-width: 4rem; padding: .4rem .75rem }
.grid th:first-child { padding-left: 0 }
.grid :is(.produced, .failed) { color: var(--tone); background: color-mix(in srgb, var(--tone) 10%, var(--paper)); font-weight: 600 }

section > .finder { margin-top: 1.5rem }
.controls { display: flex; flex-wrap: wrap; gap: .6rem 1rem; align-items: end; margin-bottom: .6rem }
.controls label { display: grid; flex: 0 1 19rem; min-width: 0; gap: .2rem; font-size: .8rem; font-weight: 600 }
.controls output { margin-left: auto; color: var(--quiet); font-size: .87rem }
input, select, button {
  min-width: 0; height: 2.3rem; padding: 0 .7rem; border: 1px solid var(--grey); border-radius: 6px;
  background: var(--paper); color: inherit; font: inherit; font-size: 1rem; font-weight: 400;
}
button { margin-top: .75rem; font-size: .9rem; cursor: pointer }

.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 22rem), 1fr)); gap: 1rem }
figure { padding: .9rem 1rem; border: 1px solid var(--line); border-radius: 10px }
figure > * + * { margin-top: .5rem }
.bars {
  display: grid; grid-template-columns: fit-content(40%) 1fr auto auto; gap: .2rem .7rem; align-items: center;
  font-size: .87rem;
}
.figures { display: flex; flex-wrap: wrap; gap: .4rem 1rem; justify-content: space-between }
.range { display: block; width: 100%; height: 1.5rem; overflow: visible }
.range line { stroke: var(--grey) }
.range rect { fill: color-mix(in srgb, var(--blue) 35%, var(--paper)) }
.range circle { fill: var(--blue) }
.figures dt { color: var(--quiet); font-size: .8rem }

.records { border-top: 1px solid var(--line); font-size: .9rem }
details { border-bottom: 1px solid var(--line) }
summary { padding: .45rem 0; overflow: hidden; color: var(--quiet); text-overflow: ellipsis; white-space: nowrap; cursor: pointer }
summary b { margin: 0 .5rem 0 .25rem; color: var(--ink) }
details dl {
  display: grid; grid-template-columns: fit-content(30%) minmax(0, 1fr); gap: .3rem 1.5rem; margin-bottom: .75rem;
  padding: .9rem 1rem; border-radius: 10px; background: var(--panel);
}
details dt { color: var(--quiet); font: .82rem/1.65 var(--mono) }
details dd { white-space: pre-wrap; unicode-bidi: plaintext }
details.folded { border: 0 }
section > .folded { margin-top: .4rem }
section > .folded > summary { color: var(--ink); font-weight: 600 }
dd > .folded > summary { padding: 0; color: var(--ink) }
.folded[open] .start { display: none }
.literal { color: var(--blue) }

@media screen and (min-width: 56rem) {
  nav { position: sticky; top: 0; z-index: 1 }
}
@media (max-width: 56rem) {
  .graph .across { display: none }
  .graph .across + .down { display: block }
}
@media screen and (max-width: 50rem) {
  body { padding: 1.5rem 1rem }
  .graph { padding: 1rem .5rem }
  table[aria-label] thead { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%) }
  table[aria-label] tr { display: flex; flex-wrap: wrap; gap: .1rem 1rem; padding: .55rem 0; border-bottom: 1px solid var(--line) }
  table[aria-label] :is(td, td.n, .n + td:not(.n)) { min-width: 0; padding: 0; border: 0; text-align: left }
  td:empty { display: none }
  td::before { content: attr(data-label) " "; color: var(--quiet); font: .8rem system-ui, sans-serif }
  td:first-child, td:has(> .meter) { width: 100% }
  td:has(> .meter)::before, .grid td::before { display: none }
  .controls label { flex-grow: 1 }
  .controls output { width: 100% }
  details dl { display: block }
  details dd + dt { margin-top: .5rem }
}
@media print {
  nav, .controls label, button { display: none }
}
`;
