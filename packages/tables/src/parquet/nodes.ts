import type { SchemaElement, SchemaTree } from 'hyparquet';
import { asText, fromPlain, JSON_TEXT, listOf, type Row, setOwn, type Value } from '#base';
import { type Decoder, leafDecoder } from './leaves.ts';

/** A node's decoder, with the schema that the library is to read it by. */
export interface NodeDecoder extends Decoder {
  schema: SchemaElement[];
}

type Stored = Record<string, unknown>;

/** The library reads nodes under these names, since it mishandles ones such as `__proto__` and `a.b`. */
function alias(index: number): string {
  return `f${index}`;
}

export function decodeValue(decoder: Decoder, stored: unknown): Value {
  return stored === null || stored === undefined ? null : decoder.decode(stored as never);
}

export function nodeDecoder(node: SchemaTree, index: number): NodeDecoder {
  const single = singleDecoder(node, index);
  return node.element.repetition_type === 'REPEATED' ? listDecoder(single, single.schema) : single;
}

function listDecoder(item: Decoder, schema: SchemaElement[]): NodeDecoder {
  return { type: listOf(item.type), schema, decode: (items: unknown[]) => items.map((one) => decodeValue(item, one)) };
}

function bare({ element }: SchemaTree, index: number): SchemaElement {
  const { type, type_length, repetition_type, num_children } = element;
  return { name: alias(index), type, type_length, repetition_type, num_children };
}

function singleDecoder(node: SchemaTree, index: number): NodeDecoder {
  const { element, children } = node;
  const self = bare(node, index);
  const [first] = children;
  if (!first) {
    const leaf = leafDecoder(element);
    return { ...leaf, schema: [{ ...self, ...leaf.annotation }] };
  }
  const label = element.logical_type?.type ?? element.converted_type;
  if (label === 'VARIANT') {
    return { type: JSON_TEXT, decode: fromPlain, schema: [{ ...element, name: self.name }, ...descendants(node)] };
  }
  if (children.length === 1 && first.element.repetition_type === 'REPEATED') {
    if (label === 'LIST') return annotatedList(node, self, first);
    if (label === 'MAP' || label === 'MAP_KEY_VALUE') return mapDecoder(self, first);
  }
  return structDecoder(self, children);
}

function descendants(node: SchemaTree): SchemaElement[] {
  return node.children.flatMap((child) => [child.element, ...descendants(child)]);
}

/** Follows the format's rules for telling today's three-level lists from the two-level ones of older writers. */
function annotatedList(node: SchemaTree, self: SchemaElement, repeated: SchemaTree): NodeDecoder {
  const [only, second] = repeated.children;
  const namesItsItem = ['array', `${node.element.name}_tuple`].includes(repeated.element.name);
  if (only && !second && !namesItsItem && only.element.repetition_type !== 'REPEATED') {
    const item = nodeDecoder(only, 0);
    return listDecoder(item, [{ ...self, converted_type: 'LIST' }, bare(repeated, 0), ...item.schema]);
  }
  const items = nodeDecoder(repeated, 0);
  return {
    ...items,
    schema: [self, ...items.schema],
    decode: (stored: Stored) => decodeValue(items, stored[alias(0)]),
  };
}

function mapDecoder(self: SchemaElement, repeated: SchemaTree): NodeDecoder {
  const parts = repeated.children.map(nodeDecoder);
  const decode = (stored: Stored): Row => {
    const map: Row = {};
    for (const entry of stored[alias(0)] as Stored[]) {
      const [key, value = null] = parts.map((part, index) => decodeValue(part, entry[alias(index)]));
      setOwn(map, asText(key), value);
    }
    return map;
  };
  return { type: JSON_TEXT, decode, schema: [self, bare(repeated, 0), ...parts.flatMap((part) => part.schema)] };
}

function structDecoder(self: SchemaElement, children: SchemaTree[]): NodeDecoder {
  const members = children.map((child, index) => ({
    name: child.element.name,
    key: alias(index),
    decoder: nodeDecoder(child, index),
  }));
  return {
    type: { kind: 'struct', fields: members.map(({ name, decoder }) => ({ name, type: decoder.type })) },
    schema: [self, ...members.flatMap(({ decoder }) => decoder.schema)],
    decode(stored: Stored) {
      const row: Row = {};
      for (const { name, key, decoder } of members) setOwn(row, name, decodeValue(decoder, stored[key]));
      return row;
    },
  };
}
